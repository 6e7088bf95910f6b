; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  br i1 %c, label %then, label %join
then:
  %x = add i32 %a, 1
  br label %join
join:
; CHECK: error: the definition of `%x` does not dominate this use
; CHECK-NEXT: .ll:[[@LINE+1]]:
  ret i32 %x
}
