; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `{ i8 }` has no member 1
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = extractvalue { i8 } undef, 1
  ret i32 0
}
