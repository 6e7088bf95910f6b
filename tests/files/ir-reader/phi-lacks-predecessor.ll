; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  br i1 %c, label %then, label %join
then:
  br label %join
join:
; CHECK: error: this phi has no value for one of its block's predecessors
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %y = phi i32 [ 1, %then ]
  ret i32 %y
}
