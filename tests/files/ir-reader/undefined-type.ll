; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `%t` is not a defined type
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = alloca %t
  ret i32 0
}
