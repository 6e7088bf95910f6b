; One dash or two, `=` or a space, and the last of two values.
; RUN: lowr -O1 -filetype=obj -mtriple=x86_64-linux-gnu -function-sections %s -o a
; RUN: lowr -O0 -O=1 --filetype obj --march x86-64 --function-sections=true -data-sections=false -o=b -- %s && cmp a b
; RUN: lowr -O1 -filetype obj -mattr -popcnt -function-sections - -o - < %s > c && llvm-readelf-22 -S c
; CHECK: .text.f
; RUN(VERSION): lowr -version
; VERSION: lowr {{[0-9]+\.[0-9]+}}
; RUN(HELP): lowr -help
; HELP: --stop-after

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
