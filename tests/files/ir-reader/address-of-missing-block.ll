; RUN: not lowr %s -o -
; CHECK: error: `%gone` is not a block of this function
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global ptr blockaddress(@f, %gone)
define i32 @f(i32 %a, ptr %p, i1 %c) {
  ret i32 0
}
