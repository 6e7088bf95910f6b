; RUN: not lowr %s -o -
; CHECK: error: a vector has 1 to 1024 elements
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global <1025 x i8> zeroinitializer
