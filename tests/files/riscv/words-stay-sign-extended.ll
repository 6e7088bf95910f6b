; RUN: lowr -mtriple=riscv64 -mattr=+m -verify-machineinstrs %s -o -

; CHECK-LABEL: sum:
; CHECK: addw a0, a0, a1
; CHECK-NEXT: ret
define i64 @sum(i32 signext %a, i32 signext %b) {
  %s = add i32 %a, %b
  %w = sext i32 %s to i64
  ret i64 %w
}

; Without `signext` the caller promises nothing about the upper half.
; CHECK-LABEL: unmarked:
; CHECK: addiw a0, a0, 0
; CHECK-NEXT: slti a0, a0, 5
define i32 @unmarked(i32 %a) {
  %c = icmp slt i32 %a, 5
  %r = zext i1 %c to i32
  ret i32 %r
}

; CHECK-LABEL: clear:
; CHECK: sw zero, 0(a0)
define void @clear(ptr %p) {
  store i32 0, ptr %p
  ret void
}
