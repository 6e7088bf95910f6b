; A byte-order mark, CRLF and tabs change nothing.
; RUN: lowr - -o plain.s < %S/../../run/hand-written.ll
; RUN: { printf '\xef\xbb\xbf'; sed 's/$/\r/; s/^  /\t/' %S/../../run/hand-written.ll; } | lowr - -o saved.s
; RUN: cmp plain.s saved.s && cat saved.s
; CHECK: out_of_order:
