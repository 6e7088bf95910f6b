; RUN: not lowr %s -o -
@g = global i32 0
; CHECK: error: `@g` is defined or declared twice
; CHECK-NEXT: .ll:[[@LINE+1]]:
declare void @g()
