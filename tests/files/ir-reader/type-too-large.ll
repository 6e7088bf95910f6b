; RUN: not lowr %s -o -
; CHECK: error: this type is larger than 2^61 bytes
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global [4294967296 x [4294967296 x i8]] zeroinitializer
