; RUN: not lowr %s -o -
define void @f() #0 {
  ret void
}
; CHECK: error: the attribute `safestack` is not supported
; CHECK-NEXT: .ll:[[@LINE+1]]:
attributes #0 = { nounwind safestack }
