; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: an aggregate used as a value may have at most 65536 members
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = load [100000 x i8], ptr %p
  ret i32 0
}
