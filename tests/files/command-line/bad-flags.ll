; RUN: not lowr -filetipe=obj %s
; CHECK: '--filetype'
; RUN: not lowr -O4 %s
; CHECK: invalid value '4'
; RUN: not lowr -mtriple=vax-linux %s
; CHECK: there is no target for `vax-linux`
; RUN: not lowr -mtriple=x86_64-apple-darwin %s
; CHECK: `darwin` in the triple
; RUN: not lowr -mattr=+soft-float %s
; CHECK: `soft-float` is not supported
; RUN: not lowr absent.ll
; CHECK: cannot read absent.ll
; RUN: not lowr %s -o no/folder.s
; CHECK: cannot write no/folder.s

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
