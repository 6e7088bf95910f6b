; RUN: lowr -mtriple=mips -without=mul,mult,multu,div,divu -verify-machineinstrs %s -o -
; RUN(UNKNOWN): not lowr -mtriple=mips -without=sllw %s -o -
; RUN(STUCK): not lowr -mtriple=mips -without=lw,lwl,lh,lhu,lb,lbu %s -o -
; RUN(NEEDED): not lowr -mtriple=mips -disable-pass=prologepilog %s -o -
; CHECK-NOT: {{[[:space:]](mul|div)|__divdi3|globl.*lowr}}
; CHECK: jal __lowr_sdiv_i64
; CHECK-NOT: {{[[:space:]](mul|div)|__divdi3|globl.*lowr}}
; CHECK: __lowr_udiv_i64:
; CHECK-NOT: {{[[:space:]](mul|div)|__divdi3|globl.*lowr}}
; UNKNOWN: mips has no instruction `sllw`
; UNKNOWN: did you mean
; STUCK: mips cannot select or expand `load.i32
; NEEDED: `prologepilog` cannot be switched off
define i64 @scale(ptr %p, i64 %b) {
  %a = load i64, ptr %p
  %product = mul i64 %a, %b
  %quotient = sdiv i64 %product, %a
  ret i64 %quotient
}
