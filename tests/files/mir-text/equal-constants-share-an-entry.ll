; llc misnumbers a pool that has a constant twice.
; RUN: lowr -mtriple=x86_64 -stop-after=finalize-isel %s -o -
; CHECK: constants:
; CHECK-NEXT: value: 'i64 4612811918334230528'
; CHECK-NEXT: body:
define double @f(double %a, double %b) {
  %x = fadd double %a, 2.5
  %y = fmul double %b, 2.5
  %z = fdiv double %x, %y
  ret double %z
}
