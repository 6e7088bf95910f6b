; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  br label %first
second:
; CHECK: error: `%x` has type `i64`, but is used as `i32`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  ret i32 %x
first:
  %x = zext i32 %a to i64
  br label %second
}
