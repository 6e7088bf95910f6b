; RUN: not lowr %s -o -
; CHECK: error: this constant cannot be written into an object file
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global i64 xor (i64 ptrtoint (ptr @g to i64), i64 1)
