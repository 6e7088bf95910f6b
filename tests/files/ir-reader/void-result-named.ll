; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `%x` names an instruction that has no result
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = store i32 %a, ptr %p
  ret i32 0
}
