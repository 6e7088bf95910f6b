; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `@g` is neither defined nor declared
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = load i32, ptr @g
  ret i32 0
}
