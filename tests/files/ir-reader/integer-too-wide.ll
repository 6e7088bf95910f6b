; RUN: not lowr %s -o -
; CHECK: error: an integer has 1 to 4096 bits
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global i4097 0
