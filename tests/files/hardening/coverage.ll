; RUN: lowr cc -O1 -fprofile-instr-generate -fcoverage-mapping %S/inputs/program.c -o program && ./program
; RUN: llvm-profdata-22 merge default.profraw -o merged && llvm-cov-22 show program -instr-profile=merged
; CHECK: 2|{{.*}}int pick(int n)
; CHECK: 0| case 0:
; CHECK-NEXT: 1| case 1:
; RUN: lowr cc --coverage -c %S/inputs/program.c && lowr cc --coverage program.o -o program && ./program && llvm-cov-22 gcov -t program.o
; CHECK: #####:{{.*}} case 0:
; CHECK-NEXT: 1:{{.*}} case 1:
