; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `@llvm.smax.fix.i32` is not an intrinsic that lowr knows
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = call i32 @llvm.smax.fix.i32(i32 %a, i32 %a)
  ret i32 0
}
