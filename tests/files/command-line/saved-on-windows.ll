; RUN: lowr < %s > clean.s && { printf '\xef\xbb\xbf'; sed 's/$/\r/' %s; } | lowr > saved.s && cmp clean.s saved.s
; RUN: cat saved.s
; CHECK: f:

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
