; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: the arguments do not match the function type of this call
; CHECK-NEXT: .ll:[[@LINE+1]]:
  call void (ptr, ...) %p(i32 %a)
  ret i32 0
}
