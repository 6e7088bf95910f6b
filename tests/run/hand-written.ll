; IR as people write and reduce it: no triple, layout or alignments, typed pointers, an undefined attribute group,
; odd layouts, undefined values and unreachable blocks.

%list = type { %list*, %payload }
%payload = type { i8, [2 x i16] }
%unknown = type opaque

@format = private constant [4 x i8] c"%d\0A\00"
@"a name; with } marks" = internal global %list { %list* @0,
    %payload { i8 1, [2 x i16] [i16 2, i16 -3] } }
@0 = internal global %list zeroinitializer

declare i32 @printf(i8*, ...) #7

define void @show(i32) { call i32 (i8*, ...) @printf(i8* getelementptr ([4 x i8], [4 x i8]* @format, i32 0, i32 0), i32 %0) ret void }

define i32 @out_of_order(i32 %n) nounwind
{
  br label %"the test"   ; a brace } and a quote " in a comment
done:
  %result = add i32 %sum, %late
  ret i32 %result
dead:
  %itself = add i32 %itself, %result
  br i1 undef, label %"the test", label %dead
"the test":
  %i = phi i32 [ %next, %"the test" ], [ %itself, %dead ], [ 0, %0 ]
  %sum = phi i32 [ 0, %0 ], [ %more, %"the test" ], [ poison, %dead ]
  %more = add nuw nsw i32 %sum, %i
  %next = add i32 %i, 1
  %late = mul i32 %next, 100
  %again = icmp slt i32 %next, %n
  br i1 %again, label %"the test", label %done, !prof !9
    }

define i32 @two_edges(i8 %n) {
entry:
  switch i8 %n, label %other [ i8 1, label %join  i8 -1, label %join ]
other:
  br i1 true, label %join, label %join
join:
  %r = phi i32 [ 5, %entry ], [ 6, %other ], [ 5, %entry ], [ 6, %other ]
  ret i32 %r
}

define i32 @undefined_values(i32 %n) {
  %slot = alloca i32
  store i32 undef, i32* %slot
  %frozen = freeze i32 poison
  %zero = sub i32 %frozen, %frozen
  %chosen = select i1 false, i32 undef, i32 %n
  %vector = insertelement <4 x i32> undef, i32 %chosen, i32 2
  %lane = extractelement <4 x i32> %vector, i64 2
  %50 = add i32 %lane, %zero
  add i32 %50, 1
  ret i32 %51
}

define i32 @main() {
  %a = call i32 @out_of_order(i32 5)
  call void @show(i32 %a)
  %b = call i32 @two_edges(i8 255)
  call void @show(i32 %b)
  %c = call i32 @two_edges(i8 2)
  call void @show(i32 %c)
  %d = call i32 @undefined_values(i32 41)
  call void @show(i32 %d)
  %place = getelementptr %list, %list* @"a name; with } marks", i32 0, i32 1, i32 1, i8 1
  %half = load i16, i16* %place
  %e = sext i16 %half to i32
  %f = call i32 @llvm.abs.i32(i32 %e, i1 false)
  call void @show(i32 %f)
  ret i32 0
}

!9 = !{!"branch_weights", i32 9, i32 1}
