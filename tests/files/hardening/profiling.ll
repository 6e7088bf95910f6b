; RUN: lowr cc -O2 -pg %S/inputs/program.c -o program && ./program && gprof -b -p program
; CHECK: picked 2
; CHECK: {{ 2 .*}} pick
; RUN: lowr cc -O2 -DPROFILE -finstrument-functions-after-inlining %S/inputs/program.c -o program && ./program
; CHECK: 0 enter main
; CHECK-NEXT: 1 enter pick
; CHECK-NEXT: 2 enter pick
; CHECK-NEXT: exit
; CHECK-NEXT: picked 2
; CHECK-NEXT: exit
; RUN: ./program > expected; lowr cc -DPROFILE -finstrument-functions %S/inputs/program.c -o program && ./program | cmp - expected

; RUN(RISCV): lowr cc -O2 -pg --target=riscv64-linux-gnu -S %S/inputs/program.c -o -
; RISCV: a0, ra
; RISCV: call _mcount
; RUN(MIPS): not lowr cc -O2 -pg --target=mips-linux-gnu -c %S/inputs/program.c
; MIPS: error: this needs the routine `_mcount`, which mips does not have
