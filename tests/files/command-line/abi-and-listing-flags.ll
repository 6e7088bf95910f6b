; RUN(HARD): lowr -mtriple=riscv64 -mattr=+d %s -o -
; RUN(HARD): lowr -mtriple=riscv64 -mattr=+d -target-abi lp64d -float-abi=hard -code-model=small %s -o -
; HARD-NOT: fmv
; HARD: fadd.d fa0, fa0, fa0
; RUN(SOFT): lowr -mtriple=riscv64 -mattr=+d -target-abi=lp64 %s -o -
; RUN(SOFT): lowr -mtriple=riscv64 -mattr=+d -float-abi=soft %s -o -
; SOFT: fmv.x.d a0,

; RUN: not lowr -mtriple=riscv64 -target-abi=lp64x %s
; CHECK: error: the ABI `lp64x` is not supported
; RUN: not lowr -mtriple=mips -float-abi=soft %s
; CHECK: error: -float-abi=soft is not supported
; RUN: not lowr -code-model=large %s
; CHECK: error: the code model `large` is not supported

; RUN(BYTES): lowr -mtriple=x86_64 -show-mc-encoding %s -o -
; BYTES: addsd %xmm0, %xmm0 # encoding: [0xf2,0x0f,0x58,0xc0]
; BYTES: jmp other@PLT # encoding: [0xe9,A,A,A,A]

; RUN: lowr -mtriple=mips %s -o - | grep -q '#'
; RUN: lowr -mtriple=mips -asm-verbose=false %s -o - | not grep '#'

; RUN: lowr -mtriple=x86_64 %s -o plain.s
; RUN: lowr -mtriple=x86_64 -fast-isel -global-isel -regalloc=basic %s -o - | cmp - plain.s
declare double @other(double)

define double @twice(double %x) {
  %sum = fadd double %x, %x
  %result = tail call double @other(double %sum)
  ret double %result
}
