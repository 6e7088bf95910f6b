; RUN: not lowr %s -o -
; CHECK: error: `@a` does not lead to a definition in this module
; CHECK-NEXT: .ll:[[@LINE+1]]:
@a = alias i8, ptr @b
@b = alias i8, ptr @a
