; Small functions go through each pass together, the largest first. `-stats` takes them one at a time.
; RUN: lowr %s -o together.s && lowr -stats %s -o alone.s 2> /dev/null && diff together.s alone.s && cat together.s
; CHECK: short:
; CHECK: longer:

; Of two faults in one batch, the first in the file is reported.
; RUN(FAULT): sed 's/ret i32 %/ret i32 %no/' %s | not lowr -o -
; FAULT: `%noa` is never defined
; FAULT-NOT: error

define i32 @short(i32 %a) {
  ret i32 %a
}

define i32 @longer(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %product = mul i32 %sum, %a
  ret i32 %product
}
