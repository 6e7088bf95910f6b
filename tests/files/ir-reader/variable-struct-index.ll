; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: an index into `{ i8, i32 }` must be a constant below 2
; CHECK-NEXT: .ll:[[@LINE+1]]:
  %x = getelementptr { i8, i32 }, ptr %p, i32 0, i32 %a
  ret i32 0
}
