; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `release` is not a valid ordering here
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = load atomic i32, ptr %p release, align 4
  ret i32 0
}
