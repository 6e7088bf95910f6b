; RUN: lowr -filetype=null %s
; CHECK: warning: the attribute `novel` is unknown, and is ignored
; CHECK-NOT: warning
; CHECK: warning: the module flag `fresh` is unknown, and is ignored
; CHECK-NOT: warning
define void @f() "novel" {
  ret void
}

; What a declared function does to protect itself asks nothing of its callers.
declare void @g() #0

attributes #0 = { "novel"="1" sspstrong }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"fresh", i32 1}
