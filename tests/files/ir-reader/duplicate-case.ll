; RUN: not lowr %s -o -
define i32 @f(i32 %a, ptr %p, i1 %c) {
  switch i32 %a, label %done [
    i32 -1, label %done
; CHECK: error: `4294967295` is a case of this `switch` twice
; CHECK-NEXT: .ll:[[@LINE+1]]:
    i32 4294967295, label %done
  ]
done:
  ret i32 0
}
