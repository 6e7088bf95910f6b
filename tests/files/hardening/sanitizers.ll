; RUN: lowr cc -O1 -fsanitize=address,undefined -fno-sanitize=bounds,object-size %S/inputs/program.c -Wl,--gc-sections -o program
; RUN: export ASAN_OPTIONS=detect_leaks=0:symbolize=0; ./program; not ./program global; not ./program stack
; CHECK: picked 2
; CHECK: AddressSanitizer: global-buffer-overflow
; CHECK: AddressSanitizer: stack-buffer-overflow
; RUN: lowr cc -O1 -fsanitize=undefined -fno-sanitize-recover=all %S/inputs/program.c -o program
; RUN: export UBSAN_OPTIONS=symbolize=0; not ./program overflow; not ./program type
; CHECK: runtime error: signed integer overflow
; CHECK: runtime error: call to function {{.*}} through pointer to incorrect function type
; RUN: lowr cc -O1 -fsanitize=address,function -fno-sanitize-recover=all -S %S/inputs/program.c -o program.s
; RUN: clang-22 -fsanitize=address,function program.s -o program && ASAN_OPTIONS=symbolize=0 not ./program type
; CHECK: through pointer to incorrect function type
