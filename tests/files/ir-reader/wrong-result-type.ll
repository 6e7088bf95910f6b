; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: expected the function's result type `i32`, found `void`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  ret void
}
