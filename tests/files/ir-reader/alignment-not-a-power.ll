; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: an alignment is a power of two
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = load i32, ptr %p, align 3
  ret i32 0
}
