; The moves of a PHI stand on its edge, and the copies that replace them before the branch. So the function after the
; pass is at the join while the one before is still on its way.
; RUN: lowr -mtriple=x86_64 -check-passes %s -o /dev/null
; CHECK: proved, 0 unknown, 0 refuted
define i32 @f(i1 %skips, i1 %is_short, ptr %p) {
entry:
  br i1 %skips, label %exit, label %loop
exit:
  %result = phi i32 [ 0, %entry ], [ %last, %latch ]
  %byte = load i8, ptr %p
  %is_zero = icmp eq i8 %byte, 0
  br i1 %is_zero, label %found, label %none
loop:
  %unused = phi i32 [ 0, %latch ], [ 0, %entry ]
  %value = select i1 %skips, i32 1, i32 0
  br i1 %is_short, label %latch, label %long
long:
  br label %latch
latch:
  %last = phi i32 [ %value, %loop ], [ %value, %long ]
  br i1 %skips, label %exit, label %loop
none:
  ret i32 0
found:
  %same = phi i32 [ %result, %exit ]
  ret i32 %same
}
