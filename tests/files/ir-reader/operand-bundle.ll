; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: operand bundles are not supported
; CHECK-NEXT: .ll:[[@LINE+1]]:
  call void %p() [ "deopt"() ]
  ret i32 0
}
