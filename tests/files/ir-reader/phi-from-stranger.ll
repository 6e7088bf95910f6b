; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  br label %join
join:
; CHECK: error: `%join` is not a predecessor of this phi's block
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %y = phi i32 [ 1, %0 ], [ 2, %join ]
  ret i32 %y
}
