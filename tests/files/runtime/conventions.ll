; Calls both ways between lowr's code and clang's. `coldcc` has no attribute in C, so it is put into the IR.
; RUN: clang-22 -O2 -S -emit-llvm -DOURS=a_ -DTHEIRS=b_ %S/inputs/conventions.c -o a.ll
; RUN: clang-22 -O2 -S -emit-llvm -DOURS=b_ -DTHEIRS=a_ %S/inputs/conventions.c -o b.ll
; RUN: clang-22 -w -O2 a.ll b.ll && ./a.out > expected
; RUN: lowr -verify-machineinstrs -filetype=obj a.ll && clang-22 -w -O2 a.o b.ll && ./a.out | cmp - expected
; RUN: sed -i s/preserve_allcc/coldcc/ a.ll b.ll
; RUN: lowr -verify-machineinstrs -filetype=obj a.ll && clang-22 -w -O2 a.o b.ll && ./a.out | cmp - expected

; RUN(LIMITS): echo '__attribute__((preserve_none)) void g(void *, void *); void f(int n) { _Alignas(64) char a[9], b[n]; g(a, b); }' | not lowr cc -O2 -xc -c -
; RUN(LIMITS): echo 'void g(void *, void *); void f(int n) { _Alignas(64) char a[9], b[n]; asm("" :: "b"(1)); g(a, b); }' | not lowr cc -O2 -xc -c -
; LIMITS: error: this does not preserve $rbx, which an over-aligned frame of variable size needs
; RUN(VARIADIC): echo '__attribute__((preserve_none)) void f(void *l, ...) { __builtin_va_start(*(__builtin_va_list *)l, l); }' | not lowr cc -xc -c -
; VARIADIC: error: a `preserve_nonecc` function cannot be variadic

; RUN: lowr -mtriple=x86_64 -frame-pointer=all %s -o -
; RUN(REFUSED): not lowr -mtriple=riscv64 %s
; REFUSED: error: riscv64 has no calling convention `preserve_mostcc`
declare void @plain(i64)

; A tail call would restore the argument's register first.
; CHECK-LABEL: no_tail_call:
; CHECK: callq no_tail_call
define preserve_mostcc void @no_tail_call(i64 %n) {
  tail call preserve_mostcc void @no_tail_call(i64 1)
  ret void
}

; CHECK-LABEL: bare:
; CHECK-NEXT: xorl %edi, %edi
; CHECK-NEXT: callq plain
; CHECK-NEXT: .Lfunc_end
define void @bare() naked nounwind sspreq {
  call void @plain(i64 0)
  unreachable
}
