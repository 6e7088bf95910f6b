; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `@llvm.ctlz.i32` needs `true` or `false` as argument 2
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = call i32 @llvm.ctlz.i32(i32 %a, i1 %c)
  ret i32 0
}
