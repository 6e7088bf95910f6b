; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `@llvm.sadd.with.overflow.i32` gives `{ T, i1 }`, not `i32`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = call i32 @llvm.sadd.with.overflow.i32(i32 %a, i32 1)
  ret i32 0
}
