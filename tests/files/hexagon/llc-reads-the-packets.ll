; RUN: lowr -mcpu=hexagonv73 -stop-after=cfi-fixup %s -o %t.mir
; RUN: llc-22 -mcpu=hexagonv67 -run-pass=none -verify-machineinstrs %t.mir -o /dev/null
; RUN: lowr -start-after=cfi-fixup -verify-machineinstrs %t.mir -o -
; CHECK: .attribute 4, 67
; CHECK: allocframe
; CHECK: call __hexagon_divsi3
; CHECK: memh(##total) = r{{[0-9]+}}
; CHECK: dealloc_return
target triple = "hexagon-unknown-linux-musl"

@total = dso_local global i16 0

define i64 @f(i32 %a, i64 %wide, ptr %p) nounwind {
entry:
  %quotient = sdiv i32 %a, %a
  %is_small = icmp slt i32 %quotient, 9
  br i1 %is_small, label %small, label %done
small:
  store i32 %a, ptr %p
  br label %done
done:
  %narrow = trunc i32 %quotient to i16
  store i16 %narrow, ptr @total
  %product = mul i64 %wide, %wide
  ret i64 %product
}
