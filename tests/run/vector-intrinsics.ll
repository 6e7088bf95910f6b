; Masked accesses and rearrangements under each mask of four lanes, and rare integer intrinsics.
; TARGETS: x86_64

@words = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@cell = global i32 3
@out = global [8 x i32] zeroinitializer, align 32
@format = constant [25 x i8] c"%x %x %x %x %x %x %x %x\0A\00"
declare i32 @printf(ptr, ...)

; Prints `@out` and clears it.
define void @show() noinline {
  %all = load [8 x i32], ptr @out
  %w0 = extractvalue [8 x i32] %all, 0
  %w1 = extractvalue [8 x i32] %all, 1
  %w2 = extractvalue [8 x i32] %all, 2
  %w3 = extractvalue [8 x i32] %all, 3
  %w4 = extractvalue [8 x i32] %all, 4
  %w5 = extractvalue [8 x i32] %all, 5
  %w6 = extractvalue [8 x i32] %all, 6
  %w7 = extractvalue [8 x i32] %all, 7
  call i32 (ptr, ...) @printf(ptr @format, i32 %w0, i32 %w1, i32 %w2, i32 %w3, i32 %w4, i32 %w5, i32 %w6, i32 %w7)
  store [8 x i32] zeroinitializer, ptr @out
  ret void
}

define void @masked(<4 x i32> %a, <4 x i32> %b, <4 x i1> %m) noinline {
  %ps = getelementptr i32, ptr @words, <4 x i32> <i32 3, i32 0, i32 0, i32 2>
  %outs = getelementptr i32, ptr @out, <4 x i32> <i32 7, i32 1, i32 1, i32 4>
  %r1 = call <4 x i32> @llvm.masked.load(ptr align 4 @words, <4 x i1> %m, <4 x i32> %a)
  store <4 x i32> %r1, ptr @out
  call void @show()
  %r2 = call <4 x i32> @llvm.masked.gather(<4 x ptr> align 4 %ps, <4 x i1> %m, <4 x i32> %a)
  store <4 x i32> %r2, ptr @out
  call void @show()
  %r3 = call <4 x i32> @llvm.masked.expandload(ptr @words, <4 x i1> %m, <4 x i32> %a)
  store <4 x i32> %r3, ptr @out
  call void @show()
  %r4 = call <4 x i32> @llvm.experimental.vector.compress(<4 x i32> %a, <4 x i1> %m, <4 x i32> %b)
  store <4 x i32> %r4, ptr @out
  call void @show()
  call void @llvm.masked.store(<4 x i32> %a, ptr align 4 @out, <4 x i1> %m)
  call void @show()
  call void @llvm.masked.scatter(<4 x i32> %b, <4 x ptr> align 4 %outs, <4 x i1> %m)
  call void @show()
  call void @llvm.masked.compressstore(<4 x i32> %a, ptr @out, <4 x i1> %m)
  call void @show()
  %r5 = call <4 x i32> @llvm.masked.load(ptr align 4 null, <4 x i1> zeroinitializer, <4 x i32> %a)
  store <4 x i32> %r5, ptr @out
  call void @show()
  ret void
}

define void @others(<4 x i32> %a, <4 x i32> %b, <4 x i1> %m, i32 %n) noinline {
  %x = mul i32 %n, -19088743
  %y = xor i32 %n, 70001
  %r6 = call <4 x i32> @llvm.vector.reverse(<4 x i32> %a)
  store <4 x i32> %r6, ptr @out
  call void @show()
  %r7 = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %a, i64 2)
  store <2 x i32> %r7, ptr @out
  call void @show()
  %r8 = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %b, <2 x i32> %r7, i64 2)
  store <4 x i32> %r8, ptr @out
  call void @show()
  %r9 = call <8 x i32> @llvm.vector.interleave2.v8i32(<4 x i32> %a, <4 x i32> %b)
  store <8 x i32> %r9, ptr @out
  call void @show()
  %r10 = call { <4 x i32>, <4 x i32> } @llvm.vector.deinterleave2.v8i32(<8 x i32> %r9)
  store { <4 x i32>, <4 x i32> } %r10, ptr @out
  call void @show()
  %r11 = call <4 x i32> @llvm.vector.partial.reduce.add(<4 x i32> %a, <8 x i32> %r9)
  store <4 x i32> %r11, ptr @out
  call void @show()
  %r12 = call <4 x i32> @llvm.vector.splice.left(<4 x i32> %a, <4 x i32> %b, i32 1)
  store <4 x i32> %r12, ptr @out
  call void @show()
  %r13 = call <4 x i32> @llvm.vector.splice.right(<4 x i32> %a, <4 x i32> %b, i32 1)
  store <4 x i32> %r13, ptr @out
  call void @show()
  %r14 = call <8 x i16> @llvm.stepvector()
  store <8 x i16> %r14, ptr @out
  call void @show()
  %active = call <4 x i1> @llvm.get.active.lane.mask(i32 7, i32 %n)
  %r15 = sext <4 x i1> %active to <4 x i32>
  store <4 x i32> %r15, ptr @out
  call void @show()
  %r16 = call i32 @llvm.experimental.cttz.elts(<4 x i1> %m, i1 false)
  store i32 %r16, ptr @out
  call void @show()
  %r17 = call i32 @llvm.experimental.vector.extract.last.active(<4 x i32> %a, <4 x i1> %m, i32 9)
  store i32 %r17, ptr @out
  call void @show()
  %r18 = call i32 @llvm.clmul(i32 %x, i32 %y)
  store i32 %r18, ptr @out
  call void @show()
  %r19 = call i32 @llvm.smul.fix.sat(i32 %x, i32 %y, i32 15)
  store i32 %r19, ptr @out
  call void @show()
  %r20 = call i32 @llvm.umul.fix.sat(i32 %x, i32 %y, i32 15)
  store i32 %r20, ptr @out
  call void @show()
  %r21 = call i32 @llvm.sdiv.fix.sat(i32 %x, i32 %y, i32 7)
  store i32 %r21, ptr @out
  call void @show()
  %r22 = call i32 @llvm.udiv.fix.sat(i32 %x, i32 %y, i32 7)
  store i32 %r22, ptr @out
  call void @show()
  %r23 = call i32 @llvm.smul.fix(i32 %n, i32 %y, i32 4)
  store i32 %r23, ptr @out
  call void @show()
  %r24 = call i32 @llvm.sdiv.fix(i32 %n, i32 -3, i32 8)
  store i32 %r24, ptr @out
  call void @show()
  %r25 = atomicrmw uinc_wrap ptr @cell, i32 %n seq_cst
  store i32 %r25, ptr @out
  call void @show()
  %r26 = atomicrmw udec_wrap ptr @cell, i32 %n seq_cst
  store i32 %r26, ptr @out
  call void @show()
  %r27 = atomicrmw usub_cond ptr @cell, i32 %n seq_cst
  store i32 %r27, ptr @out
  call void @show()
  %r28 = atomicrmw usub_sat ptr @cell, i32 %n seq_cst
  store i32 %r28, ptr @out
  call void @show()
  ret void
}

define i32 @main() {
entry:
  br label %loop
loop:
  %n = phi i32 [ 0, %entry ], [ %next, %loop ]
  %one = insertelement <4 x i32> poison, i32 %n, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %a = add <4 x i32> %all, <i32 256, i32 512, i32 768, i32 1024>
  %b = sub <4 x i32> zeroinitializer, %a
  %bits = and <4 x i32> %all, <i32 1, i32 2, i32 4, i32 8>
  %m = icmp ne <4 x i32> %bits, zeroinitializer
  call void @masked(<4 x i32> %a, <4 x i32> %b, <4 x i1> %m)
  call void @others(<4 x i32> %a, <4 x i32> %b, <4 x i1> %m, i32 %n)
  %next = add i32 %n, 1
  %again = icmp ult i32 %next, 16
  br i1 %again, label %loop, label %done
done:
  ret i32 0
}
