; Every stage on every target gives the same answers.
; RUN: for t in x86_64 mips mipsel riscv64 riscv32 hexagon; do for s in finalize-isel twoaddressinstruction greedy prologepilog cfi-fixup; do lowr -mtriple=$t -stop-after=$s %s -o f.mir && lowr run -mtriple=$t f.mir -function=sums -- '[i32 1, -2, 2*3]' 4 '@total=[i64 0x100000000]' || echo failed; done; done | sort | uniq -c
; CHECK-NOT: failed
; CHECK: 30 @total = [i64 4294967301]
; CHECK-NEXT: 30 argument 0 = [i32 1, -1, 2, 5]
; CHECK-NEXT: 30 result = i32 5
; CHECK-NOT: failed

; RUN(FLOAT): lowr run -mtriple=mips %s -function=halve 5
; FLOAT: result = f64 2.5

; RUN(NULL): not lowr run -mtriple=x86_64 %s -function=sums 0 1
; NULL: error[bad-address]: this load fails: there is no memory at 0x0

; RUN(LONG): not lowr run -mtriple=x86_64 %s -function=sums -max-steps=50 '[i32 100*1]' 100
; LONG: error[too-long]: the run has not ended after 50 instructions

; RUN(NAME): not lowr run -mtriple=x86_64 %s -function=sum
; NAME: there is no function `sum`
; NAME: sums

; RUN(WORD): not lowr run -mtriple=x86_64 %s -function=sums '[i32 one]'
; WORD: `[i32 one]` is not an argument

@total = global i64 0

define i32 @sums(ptr %p, i32 %n) nounwind {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %q = getelementptr i32, ptr %p, i32 %i
  %v = load i32, ptr %q
  %more = add i32 %sum, %v
  store i32 %more, ptr %q
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  %wide = sext i32 %more to i64
  %old = load i64, ptr @total
  %new = add i64 %old, %wide
  store i64 %new, ptr @total
  ret i32 %more
}

define double @halve(double %a) nounwind {
  %r = fmul double %a, 0.5
  ret double %r
}
