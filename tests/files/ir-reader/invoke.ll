; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
; CHECK: error: `invoke` is not supported
; CHECK-NEXT: .ll:[[@LINE+1]]:
  invoke void %p() to label %done unwind label %done
done:
  ret i32 0
}
