; RUN: lowr -mtriple=mips -mcpu=mips32 -O2 -verify-machineinstrs %s -o -
; CHECK-LABEL: series_total:
; CHECK: multu
; CHECK: mfhi

; Closed form of: for (k = 0; k != count; k++) acc += first + k;
define i32 @series_total(i32 %first, i32 %count) {
start:
  %empty = icmp eq i32 %count, 0
  br i1 %empty, label %done, label %closed

closed:
  %wide = zext i32 %count to i33
  %prev = sub i33 %wide, 1
  %twice = mul i33 %wide, %prev
  %steps.wide = lshr i33 %twice, 1
  %steps = trunc i33 %steps.wide to i32
  %base = mul i32 %first, %count
  %total = add i32 %base, %steps
  br label %done

done:
  %acc = phi i32 [ 0, %start ], [ %total, %closed ]
  ret i32 %acc
}
