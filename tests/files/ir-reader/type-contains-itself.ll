; RUN: not lowr %s -o -
%t = type { i32, %t }
; CHECK: error: this type has no size
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = global %t zeroinitializer
