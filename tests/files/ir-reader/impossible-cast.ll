; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `zext` cannot turn `i32` into `i8`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = zext i32 %a to i8
  ret i32 0
}
