; RUN: lowr -mtriple=x86_64 -stop-after=finalize-isel %s -o f.mir && cat f.mir
; RUN: llc-22 -mtriple=x86_64 -start-after=finalize-isel -verify-machineinstrs f.mir -o llc.s
; RUN: lowr -mtriple=x86_64 -run-pass=none f.mir -o again.mir && diff f.mir again.mir
; RUN(MERGED): lowr -mtriple=x86_64 -run-pass=stack-coloring f.mir -o -
; CHECK: {{^}}body:
; CHECK: ; lowr: LIFETIME_START %stack.0
; CHECK: ; lowr: LIFETIME_END %stack.1
; MERGED: {{^}}stack:
; MERGED-NEXT: size: 64
; MERGED-NEXT: constants:
define void @f() {
  %1 = alloca [64 x i8]
  %2 = alloca [64 x i8]
  call void @llvm.lifetime.start.p0(ptr %1)
  call void @use(ptr %1)
  call void @llvm.lifetime.end.p0(ptr %1)
  call void @llvm.lifetime.start.p0(ptr %2)
  call void @use(ptr %2)
  call void @llvm.lifetime.end.p0(ptr %2)
  ret void
}
declare void @use(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
