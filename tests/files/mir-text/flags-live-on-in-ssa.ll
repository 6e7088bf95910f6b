; llc deletes the second comparison, and would keep a kill flag on the first select.
; RUN: lowr -mtriple=x86_64 -stop-after=finalize-isel %s -o f.mir && cat f.mir
; RUN: llc-22 -mtriple=x86_64 -start-after=finalize-isel -verify-machineinstrs f.mir -o llc.s
; CHECK: CMOV64rr {{.*}}, implicit $eflags
define i64 @f(i32 %a, i32 %b, i64 %c, i64 %d, i64 %e) {
  %less = icmp ult i32 %a, %b
  %x = select i1 %less, i64 %c, i64 %d
  %y = select i1 %less, i64 %e, i64 %x
  ret i64 %y
}
