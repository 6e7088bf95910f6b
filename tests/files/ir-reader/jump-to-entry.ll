; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
entry:
; CHECK: error: `%entry` is the entry, so nothing may jump to it
; CHECK-NEXT: .ll:[[@LINE+1]]:
  br label %entry
}
