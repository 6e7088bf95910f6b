; RUN: lowr -mtriple=mips -mcpu=mips32 -O2 -verify-machineinstrs %s -o -
; CHECK-LABEL: stir:
; CHECK-DAG: sllv
; CHECK-DAG: srlv
; CHECK-DAG: srav

; All three shifts by a run-time amount; the amount and the value stay live after each.
define i32 @stir(i32 %word, i32 %amount) {
start:
  %n = and i32 %amount, 31
  %up = shl i32 %word, %n
  %down = lshr i32 %word, %n
  %signed = ashr i32 %word, %n
  %m1 = xor i32 %up, %down
  %m2 = add i32 %m1, %signed
  %m3 = add i32 %m2, %amount
  %out = xor i32 %m3, %word
  ret i32 %out
}
