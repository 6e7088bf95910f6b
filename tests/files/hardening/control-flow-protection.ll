; RUN: lowr cc -O2 -fcf-protection -S %S/inputs/program.c -o - | tee program.s
; CHECK-LABEL: pick:
; CHECK: endbr64
; CHECK: jmpq *
; CHECK-COUNT-5: endbr64
; CHECK-LABEL: main:
; CHECK: callq _setjmp
; CHECK-NEXT: endbr64
; RUN: lowr cc -O2 -fcf-protection %S/inputs/program.c -o program && ./program
; CHECK: picked 2

; RUN(NOTE): clang-22 -c program.s && llvm-readelf-22 -n program.o
; RUN(NOTE): lowr cc -O2 -fcf-protection -c %S/inputs/program.c && llvm-readelf-22 -n program.o
; NOTE: x86 feature: IBT, SHSTK
; RUN(RETURNS): lowr cc -O2 -fcf-protection=return -c %S/inputs/program.c && llvm-readelf-22 -n program.o
; RETURNS: x86 feature: SHSTK

; RUN(UNTRACKED): lowr -mtriple=x86_64 %s -o -
; UNTRACKED-NOT: endbr64
; UNTRACKED: notrack callq *%rdi
; RUN(OTHER): not lowr -mtriple=riscv64 %s
; OTHER: error: the module flag `cf-protection-branch` is not supported on riscv64
define void @untracked(ptr %callee) nocf_check {
  tail call void %callee() nocf_check
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
