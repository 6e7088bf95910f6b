; A call that lowr makes up goes to the module's own definition, which gets one symbol.
; RUN: lowr -filetype=obj %s -o %t.o && llvm-nm-22 %t.o
; CHECK-NOT: U fmod
; CHECK: t fmod
; CHECK-NOT: U fmod
target triple = "x86_64-linux-gnu"

define double @remainder_of(double %a, double %b) {
  %r = frem double %a, %b
  ret double %r
}

define internal double @fmod(double %a, double %b) {
  ret double %a
}
