; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `%b` is never defined
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = add i32 %a, %b
  ret i32 0
}
