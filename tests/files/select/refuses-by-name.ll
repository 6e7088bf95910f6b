; RUN: not lowr -mtriple=x86_64 %s -o -
; CHECK: error: values of type `x86_fp80` are not supported
; CHECK-NEXT: refuses-by-name.ll:[[@LINE+2]]:
define void @twice(ptr %p) {
  %x = load x86_fp80, ptr %p
  ret void
}
