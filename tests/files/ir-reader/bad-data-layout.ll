; RUN: not lowr %s -o -
; CHECK: error: `i64:63` is not valid in a data layout
; CHECK-NEXT: .ll:[[@LINE+1]]:
target datalayout = "e-i64:63"
