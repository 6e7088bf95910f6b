; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  %x = add i32 %a, 1
; CHECK: error: the block before this has no terminator
; CHECK-NEXT: .ll:[[@LINE+1]]:
next:
  ret i32 %x
}
