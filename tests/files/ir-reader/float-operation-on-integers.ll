; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: expected a floating-point type, found `i32`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = fadd i32 %a, %a
  ret i32 0
}
