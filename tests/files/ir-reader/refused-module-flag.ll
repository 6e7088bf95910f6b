; RUN: not lowr %s -o -
!llvm.module.flags = !{!0}
; CHECK: error: the module flag `kcfi` is not supported
; CHECK-NEXT: .ll:[[@LINE+1]]:
!0 = !{i32 8, !"kcfi", i32 1}
