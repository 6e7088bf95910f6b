; RUN: not lowr %s -o -
; CHECK: error: this function's body is never closed
; CHECK-NEXT: .ll:[[@LINE+1]]:
define void @f() {
  ret void
