; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: expected an instruction, found `ad`
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = ad i32 %a, 1
  ret i32 0
}
