; RUN: not lowr %s -o -
; CHECK: error: `ifunc` is not supported
; CHECK-NEXT: .ll:[[@LINE+1]]:
@g = ifunc void (), ptr @resolver
