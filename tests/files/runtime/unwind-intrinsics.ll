; RUN: lowr -mtriple=x86_64 -stop-after=greedy %s -o x.mir && lowr -mtriple=x86_64 -verify-machineinstrs x.mir -o -
; RUN(RISCV): lowr -mtriple=riscv64 -verify-machineinstrs %s -o -
declare void @collect(ptr)

; CHECK-LABEL: scan:
; CHECK-COUNT-6: pushq %r
; CHECK: leaq 64(%rsp), %rdi
; RISCV-LABEL: scan:
; RISCV: addi sp, sp, -112
; RISCV: sd s11,
; RISCV: addi a0, sp, 112
define void @scan() {
  call void @llvm.eh.unwind.init()
  %top = call ptr @llvm.eh.dwarf.cfa(i32 0)
  call void @collect(ptr %top)
  ret void
}
