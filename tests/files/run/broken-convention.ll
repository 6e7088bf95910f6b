; RUN: lowr -mtriple=riscv64 -stop-after=prologepilog %s -o good.mir
; RUN(GOOD): lowr run -mtriple=riscv64 good.mir 3
; GOOD: result = i64 3

; RUN: grep -v 'x1 = .*LD' good.mir > link.mir
; RUN(LINK): not lowr run -mtriple=riscv64 link.mir 3
; LINK: error[broken-convention]: the return address is

; RUN: sed 's/x10 = ADDI/x9 = ADDI/' good.mir > saved.mir
; RUN(SAVED): not lowr run -mtriple=riscv64 saved.mir 3
; SAVED: error[broken-convention]: the callee-saved $x9 is 0xa on return

declare i32 @putchar(i32)

define i64 @keep(i64 %a) nounwind {
  call i32 @putchar(i32 10)
  ret i64 %a
}
