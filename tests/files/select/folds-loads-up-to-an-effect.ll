; RUN: lowr -mtriple=x86_64 %s -o -
; CHECK-LABEL: folds:
; CHECK: addl %edx, 12(%rdi,%rsi,4)
define void @folds(ptr %p, i64 %i, i32 %n) {
  %row = getelementptr i32, ptr %p, i64 %i
  %at = getelementptr i8, ptr %row, i64 12
  %old = load i32, ptr %at
  %new = add i32 %old, %n
  store i32 %new, ptr %at
  ret void
}

; CHECK-LABEL: stops:
; CHECK: movl (%rdi), %e
; CHECK: movl $0, (%rsi)
define i32 @stops(ptr %p, ptr %q, i32 %n) {
  %old = load i32, ptr %p
  store i32 0, ptr %q
  %sum = add i32 %old, %n
  ret i32 %sum
}
