; RUN: not lowr %s -o -
; CHECK: error: this string is never closed
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global [1 x i8] c"a
