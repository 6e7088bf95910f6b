; RUN: not lowr %s -o -
; CHECK: error: `[3 x i8]` has 3 elements, but this has 2
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global [3 x i8] [i8 1, i8 2]
