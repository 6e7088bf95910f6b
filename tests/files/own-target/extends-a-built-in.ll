; RUN: lowr -target-file=%S/inputs/small-mips.target -verify-machineinstrs %s -o -
; CHECK-LABEL: added:
; CHECK: sll
; CHECK: addu
; CHECK: min $2,
; CHECK-NEXT: jr $ra
; CHECK-NEXT: nop
define i32 @added(i32 %a, i32 %b) {
  %triple = mul i32 %a, 3
  %least = call i32 @llvm.smin.i32(i32 %triple, i32 %b)
  ret i32 %least
}

; CHECK-LABEL: removed:
; CHECK-NOT: {{movn|movz|\$16|\$17}}
; CHECK: $18
; CHECK-NOT: {{movn|movz|\$16|\$17}}
define i32 @removed(i32 %a, i32 %b) {
  %r = call i32 @added(i32 %b, i32 %b)
  %zero = icmp eq i32 %r, 0
  %chosen = select i1 %zero, i32 %a, i32 7
  ret i32 %chosen
}
