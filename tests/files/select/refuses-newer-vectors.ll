; A newer processor alone is no obstacle. Its intrinsics are, and so are vectors that it would pass in wider registers.
; RUN: not lowr -mtriple=x86_64 -mcpu=haswell %s -o -
; RUN(NAME): not lowr -mtriple=x86_64 %s -o -
; RUN(PREDICATE): sed /ssse3/d %s | not lowr -mtriple=x86_64 -o -
; RUN(SSE): sed /ssse3/d %s | sed /cmp.ps/d | lowr -mtriple=x86_64 -o -

define void @in_memory(ptr %p) {
  %x = load <8 x i32>, ptr %p
  %y = add <8 x i32> %x, %x
  store <8 x i32> %y, ptr %p
  ret void
}

; CHECK: error: with these target features, v8f32 is passed in registers that lowr does not have
; SSE-LABEL: in_registers:
; SSE-COUNT-2: addps
define <8 x float> @in_registers(<8 x float> %x) {
  %y = fadd <8 x float> %x, %x
  ret <8 x float> %y
}

; NAME: error: `@llvm.x86.ssse3.pshuf.b.128` is not an intrinsic that lowr knows for x86-64
declare <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8>, <16 x i8>)
define void @newer_intrinsic(<16 x i8> %x) {
  %y = call <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8> %x, <16 x i8> %x)
  ret void
}

; PREDICATE: error: x86-64 does not have `@llvm.x86.sse.cmp.ps` with these arguments and target features
declare <4 x float> @llvm.x86.sse.cmp.ps(<4 x float>, <4 x float>, i8)
define void @newer_predicate(<4 x float> %x) {
  %y = call <4 x float> @llvm.x86.sse.cmp.ps(<4 x float> %x, <4 x float> %x, i8 17)
  ret void
}
