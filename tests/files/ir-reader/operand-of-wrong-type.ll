; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `%a` has type `i32`, but is used as `i64`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = add i64 %a, 1
  ret i32 0
}
