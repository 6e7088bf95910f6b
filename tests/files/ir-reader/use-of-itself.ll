; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: the definition of `%x` does not dominate this use
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = add i32 %x, 1
  ret i32 0
}
