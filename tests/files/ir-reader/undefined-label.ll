; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `%nowhere` is not a block of this function
; CHECK-NEXT: .ll:[[@LINE+1]]:
  br label %nowhere
}
