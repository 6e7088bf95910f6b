; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `%a` is defined twice
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %a = add i32 1, 2
  ret i32 0
}
