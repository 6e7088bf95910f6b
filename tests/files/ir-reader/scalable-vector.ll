; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: scalable vectors are not supported
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = load <vscale x 4 x i32>, ptr %p
  ret i32 0
}
