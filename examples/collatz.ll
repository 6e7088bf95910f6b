; Prints the start below one million whose Collatz sequence is longest.

@format = private constant [20 x i8] c"%ld takes %d steps\0A\00"

declare i32 @printf(ptr, ...)

define internal i32 @steps(i64 %start) {
entry:
  br label %loop

loop:
  %n = phi i64 [ %start, %entry ], [ %next, %loop ]
  %count = phi i32 [ 0, %entry ], [ %counted, %loop ]
  %half = lshr i64 %n, 1
  %triple = mul i64 %n, 3
  %grown = add i64 %triple, 1
  %odd = trunc i64 %n to i1
  %next = select i1 %odd, i64 %grown, i64 %half
  %counted = add i32 %count, 1
  %done = icmp eq i64 %next, 1
  br i1 %done, label %exit, label %loop

exit:
  ret i32 %counted
}

define i32 @main() {
entry:
  br label %loop

loop:
  %start = phi i64 [ 2, %entry ], [ %following, %loop ]
  %best = phi i64 [ 1, %entry ], [ %new.best, %loop ]
  %most = phi i32 [ 0, %entry ], [ %new.most, %loop ]
  %count = call i32 @steps(i64 %start)
  %longer = icmp ugt i32 %count, %most
  %new.best = select i1 %longer, i64 %start, i64 %best
  %new.most = select i1 %longer, i32 %count, i32 %most
  %following = add i64 %start, 1
  %more = icmp ult i64 %following, 1000000
  br i1 %more, label %loop, label %exit

exit:
  call i32 (ptr, ...) @printf(ptr @format, i64 %new.best, i32 %new.most)
  ret i32 0
}
