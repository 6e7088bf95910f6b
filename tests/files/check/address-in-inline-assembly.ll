; RUN: lowr -mtriple=x86_64 -check-passes %s -o /dev/null
; RUN: lowr -mtriple=riscv64 -check-passes %s -o /dev/null
; A slot and an offset become the stack pointer and another offset. Only their sum has to stay.
; CHECK: 0 unknown, 0 refuted
; CHECK: 0 unknown, 0 refuted
define i32 @second() {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i32 1
  call void asm "", "=*m"(ptr elementtype(i32) %second)
  %value = load i32, ptr %second
  ret i32 %value
}
