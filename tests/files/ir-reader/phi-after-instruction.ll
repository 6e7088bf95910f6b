; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  br label %join
join:
  %x = add i32 %a, 1
; CHECK: error: a `phi` must be at the top of a block
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %y = phi i32 [ 1, %0 ]
  ret i32 %y
}
