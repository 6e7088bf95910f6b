; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: this mask must hold constants below 4
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = shufflevector <2 x i8> undef, <2 x i8> undef, <1 x i32> <i32 4>
  ret i32 0
}
