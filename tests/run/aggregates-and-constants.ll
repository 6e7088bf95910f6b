; Aggregates as values, and constant expressions in initialisers, operands and phis.

%pair = type { i8, i64 }
%nest = type { %pair, [2 x double], <{ i8, i32 }> }

$shared = comdat any

@format = private unnamed_addr constant [6 x i8] c"%lld\0A\00"
@numbers = internal global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@third = internal alias i32, getelementptr (i32, ptr @numbers, i32 2)
@also_third = internal alias i32, ptr @third
@distance = internal constant i32 trunc (i64 sub (i64 ptrtoint (ptr @third to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@nest = internal global %nest { %pair { i8 -1, i64 2 }, [2 x double] [double 1.5e+00, double 0x4008000000000000], <{ i8, i32 }> <{ i8 4, i32 5 }> }
@flags = internal global <8 x i1> <i1 true, i1 false, i1 true, i1 true, i1 false, i1 false, i1 false, i1 false>
@wide = internal global i100 -633825300114114700748351602687
@shared = linkonce_odr global i32 77, comdat

declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %value)
  ret void
}

; Too large for the result registers of any target.
define internal fastcc %nest @change(%nest %old, i1 %keep) noinline {
  %pair = extractvalue %nest %old, 0
  %chosen = select i1 %keep, %pair %pair, %pair { i8 7, i64 8 }
  %new = insertvalue %nest %old, %pair %chosen, 0
  %newer = insertvalue %nest %new, i32 99, 2, 1
  ret %nest %newer
}

define internal void @aggregates(i1 %keep) {
entry:
  %old = load %nest, ptr @nest
  br i1 %keep, label %join, label %call
call:
  %new = call fastcc %nest @change(%nest %old, i1 %keep)
  br label %join
join:
  %both = phi %nest [ %old, %entry ], [ %new, %call ]
  %slot = alloca %nest, i32 2
  store %nest zeroinitializer, ptr %slot
  store %nest %both, ptr %slot
  %place = getelementptr %nest, ptr %slot, i32 0, i32 2, i32 1
  %packed = load i32, ptr %place, align 1
  %packed.wide = zext i32 %packed to i64
  call void @show(i64 %packed.wide)
  %number = extractvalue %nest %both, 0, 1
  call void @show(i64 %number)
  %real = extractvalue %nest %both, 1, 1
  %whole = fptosi double %real to i64
  call void @show(i64 %whole)
  %letter = extractvalue [2 x i8] c"hi", 1
  %letter.wide = zext i8 %letter to i64
  call void @show(i64 %letter.wide)
  ret void
}

define internal void @expressions(i1 %which) {
entry:
  br i1 %which, label %join, label %other
other:
  br label %join
join:
  %size = phi i64 [ sub (i64 ptrtoint (ptr @also_third to i64), i64 ptrtoint (ptr @numbers to i64)), %entry ],
                  [ ptrtoint (ptr getelementptr ([3 x i16], ptr null, i32 1) to i64), %other ]
  call void @show(i64 %size)
  %lane = extractelement <2 x i64> <i64 1, i64 xor (i64 ptrtoint (ptr @numbers to i64), i64 -1)>, i1 %which
  %back = xor i64 %lane, -1
  %same = icmp eq i64 %back, ptrtoint (ptr @numbers to i64)
  %same.wide = zext i1 %same to i64
  call void @show(i64 %same.wide)
  ret void
}

define internal void @data() {
  %target = call ptr @llvm.load.relative.i32(ptr @distance, i32 0)
  %third = load i32, ptr %target
  %places = getelementptr i32, ptr @numbers, <2 x i8> <i8 3, i8 1>
  %place = extractelement <2 x ptr> %places, i32 0
  %fourth = load i32, ptr %place
  %shared = load i32, ptr @shared
  %flags = load <8 x i1>, ptr @flags
  %mask = bitcast <8 x i1> %flags to i8
  %wide = load i100, ptr @wide
  %top = ashr i100 %wide, 90
  %a = trunc i100 %top to i64
  call void @show(i64 %a)
  %b = zext i8 %mask to i64
  call void @show(i64 %b)
  %some = add i32 %third, %fourth
  %all = mul i32 %some, %shared
  %c = sext i32 %all to i64
  call void @show(i64 %c)
  ret void
}

define i32 @main() {
  call void @aggregates(i1 true)
  call void @aggregates(i1 false)
  call void @expressions(i1 true)
  call void @expressions(i1 false)
  call void @data()
  ret i32 0
}
