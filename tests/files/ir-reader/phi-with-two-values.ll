; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  br i1 %c, label %join, label %join
join:
; CHECK: error: `%0` has two different values in this phi
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %y = phi i32 [ 1, %0 ], [ 2, %0 ]
  ret i32 %y
}
