; RUN: not lowr %s -o -
; CHECK: error: `0.1` is not an exact `float`
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global float 0.1
