start: nop; mv a0, x11; li t0, -5; li a1, 0x7ffff801; not a0, a1; neg a0, a1; sext.w a2, a3; seqz a0, a1; snez a0, a1
add a0, a1, 4; and a0, a1, a2; sll a0, a1, 3; addw a0, a1, 1; ld a0, (sp); sd fp, -8(a1); sgt a0, a1, a2
lui a0, %hi(elsewhere); lw a0, %lo(elsewhere)(a0); call elsewhere; jr a0; jalr a1; ret; ecall; ebreak
fence; fence rw, w; fence.i; wfi; lr.w.aq a0, (a1); amoswap.d a0, a1, 0(a2)
csrr a0, mstatus; csrw 0x7c0, a1; csrs mie, 8; csrrci a0, fflags, 1; rdcycle a0; rdtime a1; frrm a0; fscsr a1
fmv.d fa0, f1; fabs.s ft0, ft1; fadd.d fa0, fa1, fa2; fcvt.w.d a0, fa0, rtz; fsqrt.s fa0, fa1
1: beqz a0, 1b; bgt a0, a1, 2f; blez a0, 1b; j 2f
.option push; .option norvc; addi a0, a0, 1; .option pop; addi a0, a0, 1
2:
