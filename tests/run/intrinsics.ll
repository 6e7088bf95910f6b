; Intrinsics and instructions that C reaches rarely or never. None of them is declared.

@format = private constant [4 x i8] c"%d\0A\00"
@cell = internal global i32 5
@handlers = internal constant [2 x ptr] [ptr blockaddress(@jump, %left), ptr blockaddress(@jump, %right)]

declare i32 @printf(ptr, ...)

define internal void @show(i32 %value) {
  call i32 (ptr, ...) @printf(ptr @format, i32 %value)
  ret void
}

define internal void @integers(i32 %a, i32 %b) noinline {
  %1 = call i32 @llvm.sshl.sat.i32(i32 %a, i32 %b)
  call void @show(i32 %1)
  %2 = call i32 @llvm.ushl.sat.i32(i32 %a, i32 %b)
  call void @show(i32 %2)
  %3 = call i32 @llvm.ucmp.i32.i32(i32 %a, i32 %b)
  call void @show(i32 %3)
  %4 = call i32 @llvm.fshr.i32(i32 %a, i32 77, i32 %b)
  call void @show(i32 %4)
  %x = sext i32 %a to i33
  %y = zext i32 %b to i33
  %both = call { i33, i1 } @llvm.smul.with.overflow.i33(i33 %x, i33 %y)
  %overflows = extractvalue { i33, i1 } %both, 1
  %turned = call i33 @llvm.fshl.i33(i33 %x, i33 %x, i33 %y)
  %zeros = call i33 @llvm.ctlz.i33(i33 %turned, i1 false)
  %5 = trunc i33 %zeros to i32
  %6 = select i1 %overflows, i32 -1, i32 %5
  call void @show(i32 %6)
  %old = atomicrmw umax ptr @cell, i32 %a monotonic
  %pair = cmpxchg ptr @cell, i32 %old, i32 %b syncscope("singlethread") acq_rel monotonic
  fence release
  %7 = extractvalue { i32, i1 } %pair, 0
  call void @show(i32 %7)
  ret void
}

define internal void @floats(double %a) noinline {
  %1 = call i32 @llvm.fptosi.sat.i32.f64(double %a)
  call void @show(i32 %1)
  %small = call i8 @llvm.fptoui.sat.i8.f64(double %a)
  %2 = zext i8 %small to i32
  call void @show(i32 %2)
  %one = insertelement <4 x double> splat (double 2.0), double %a, i32 1
  %four = shufflevector <4 x double> %one, <4 x double> poison, <4 x i32> <i32 1, i32 0, i32 1, i32 3>
  %sum = call double @llvm.vector.reduce.fadd.v4f64(double 1.0, <4 x double> %four)
  %rest = frem double %sum, 1.0e3
  %3 = call i32 @llvm.fptosi.sat.i32.f64(double %rest)
  call void @show(i32 %3)
  %both = call { double, double } @llvm.sincos.f64(double %a)
  %sine = extractvalue { double, double } %both, 0
  %negative = fcmp ult double %sine, 0.0
  %4 = sext i1 %negative to i32
  call void @show(i32 %4)
  ret void
}

define internal i32 @second_of(i32 %count, ...) noinline {
  %list = alloca [4 x i64], align 8
  call void @llvm.lifetime.start.p0(ptr %list)
  call void @llvm.va_start.p0(ptr %list)
  %first = va_arg ptr %list, double
  %second = va_arg ptr %list, i32
  call void @llvm.va_end.p0(ptr %list)
  call void @llvm.lifetime.end.p0(ptr %list)
  %positive = icmp sgt i32 %count, 0
  call void @llvm.assume(i1 %positive)
  call void @llvm.assume(i1 true) [ "align"(ptr %list, i64 8) ]
  call void @llvm.donothing()
  call void @llvm.sideeffect()
  %result = call i32 @llvm.expect.i32(i32 %second, i32 0)
  ret i32 %result
}

define internal i32 @jump(i32 %which) noinline {
  %place = getelementptr [2 x ptr], ptr @handlers, i32 0, i32 %which
  %target = load ptr, ptr %place, !invariant.load !{}
  indirectbr ptr %target, [label %left, label %right]
left:
  br label %right
right:
  %result = phi i32 [ 1, %0 ], [ 2, %left ]
  ret i32 %result
}

define i32 @main() {
  call void @integers(i32 3, i32 4)
  call void @integers(i32 -2000000000, i32 9)
  call void @floats(double -7.9)
  call void @floats(double 1.0e12)
  call void @floats(double 0x7FF8000000000000)
  %1 = call i32 (i32, ...) @second_of(i32 2, double 1.0, i32 42)
  call void @show(i32 %1)
  %2 = call i32 @jump(i32 0)
  call void @show(i32 %2)
  %3 = call i32 @jump(i32 1)
  call void @show(i32 %3)
  ret i32 0
}
