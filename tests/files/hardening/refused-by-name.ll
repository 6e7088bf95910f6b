; RUN: echo 'int f(int (*g)(void)) { return g() + 1; }' > x.c
; RUN: not lowr cc -mcmodel=large -c x.c
; CHECK: error: the code model `large` is not supported
; RUN: not lowr cc -mcmodel=medium -c x.c
; CHECK: error: the code model `medium` is not supported
; RUN: not lowr cc -mretpoline -c x.c
; CHECK: error: the target feature `retpoline-indirect-{{.*}}` is not supported
; RUN: not lowr cc -mfunction-return=thunk-extern -c x.c
; CHECK: error: the {{.*}} `{{f.*}}_thunk_extern` is not supported
; RUN: not lowr cc -fpatchable-function-entry=2 -c x.c
; CHECK: error: the attribute `patchable-function-entry` is not supported
; RUN: not lowr cc -fzero-call-used-regs=used -c x.c
; CHECK: error: the attribute `zero-call-used-regs` is not supported
; RUN: not lowr cc -fsanitize=kcfi -c x.c
; CHECK: error: {{.*kcfi.*}} is not supported
; RUN: not lowr cc -fsanitize=safe-stack -c x.c
; CHECK: error: the attribute `safestack` is not supported
; RUN: not lowr cc -fsplit-stack -c x.c
; CHECK: error: the attribute `split-stack` is not supported
; RUN: not lowr cc -pg -mfentry -c x.c
; CHECK: error: the attribute `fentry-call` is not supported
; RUN: not lowr cc -fstack-protector -mstack-protector-guard-offset=8 -c x.c
; CHECK: error: the module flag `stack-protector-guard-offset` is not supported
