; RUN: lowr -mtriple=x86_64 -debug-only=isel -filetype=null %s
; CHECK: = mul.i32(v{{[0-9]+}}: i32, const.i32(7)) (input line [[@LINE+5]])
; CHECK: failed rules.target:{{[0-9]+}}: rule a: i$W * n: uimm4
; CHECK-NEXT: its guard is false
; CHECK: won integer.target:{{[0-9]+}}: IMUL
define i32 @f(i32 %a) {
  %r = mul i32 %a, 7
  ret i32 %r
}
