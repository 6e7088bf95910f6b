; RUN: lowr -mtriple=amdgcn -mcpu=gfx1100 -O2 -verify-machineinstrs %s -o -
; RUN: lowr -mtriple=amdgcn %s -o %t.s && llvm-mc-22 -triple=amdgcn -mcpu=gfx1100 -filetype=obj %t.s -o %t.o
; RUN: lowr -mtriple=amdgcn %s -stop-after=register-coalescer -o %t.mir && grep -q "addrspace 8" %t.mir
; RUN: lowr -mtriple=amdgcn %t.mir -start-after=register-coalescer -o - | cmp - %t.s
; CHECK-LABEL: place:
; CHECK: s_load_b128
; CHECK: buffer_load_format_xyzw
; CHECK: exp pos0
; CHECK: s_endpgm

; Two 64-bit addresses share one constant high half, so their pairs start out partly undefined.
define amdgpu_vs void @place(i32 inreg %table.low, i32 inreg %count.low, i32 %vertex) {
start:
  %table.pair = insertelement <2 x i32> <i32 poison, i32 7>, i32 %table.low, i32 0
  %table.bits = bitcast <2 x i32> %table.pair to i64
  %table = inttoptr i64 %table.bits to ptr addrspace(4)
  %count.pair = insertelement <2 x i32> <i32 poison, i32 7>, i32 %count.low, i32 0
  %count.bits = bitcast <2 x i32> %count.pair to i64
  %count.at = inttoptr i64 %count.bits to ptr addrspace(4)
  %buffer = load <4 x i32>, ptr addrspace(4) %table, align 16
  %count = load i32, ptr addrspace(4) %count.at, align 4
  %origin = call <4 x float> @llvm.amdgcn.struct.buffer.load.format.v4f32(<4 x i32> %buffer, i32 %vertex, i32 0, i32 0, i32 0)
  br label %step

step:
  %done = phi i32 [ 0, %start ], [ %next, %step ]
  %at = phi <4 x float> [ %origin, %start ], [ %moved, %step ]
  %moved = fmul <4 x float> %at, <float 5.0e-01, float 2.5e-01, float 2.0e+00, float 4.0e+00>
  %next = add i32 %done, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %step, label %finish

finish:
  %x = extractelement <4 x float> %moved, i32 0
  %w = extractelement <4 x float> %moved, i32 3
  call void @llvm.amdgcn.exp.f32(i32 12, i32 15, float %x, float poison, float poison, float %w, i1 true, i1 false)
  ret void
}
