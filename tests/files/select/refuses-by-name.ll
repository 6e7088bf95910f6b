; RUN: not lowr -mtriple=mips %s -o -
; CHECK: error: this needs the routine `__addxf3`, which mips does not have
; CHECK-NEXT: refuses-by-name.ll:[[@LINE+3]]:
define void @twice(ptr %p) {
  %x = load x86_fp80, ptr %p
  %y = fadd x86_fp80 %x, %x
  store x86_fp80 %y, ptr %p
  ret void
}
