; RUN: lowr cc -O2 -fno-plt -fstack-protector-all -S %S/inputs/program.c -o program.s && not grep @PLT program.s && cat program.s
; CHECK-DAG: callq *puts@GOTPCREL(%rip)
; CHECK-DAG: callq *__stack_chk_fail@GOTPCREL(%rip)
; RUN: lowr cc -O2 -fno-plt %S/inputs/program.c -o program && ./program
; CHECK: picked 2
