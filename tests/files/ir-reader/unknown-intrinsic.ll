; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `@llvm.ctpopp.i32` is not an intrinsic that lowr knows
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = call i32 @llvm.ctpopp.i32(i32 %a)
  ret i32 0
}
declare i32 @llvm.ctpopp.i32(i32)
