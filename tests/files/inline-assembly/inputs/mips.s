start: nop; move $2, $a0; li $t0, -5; li $3, 0x12345678; not $2, $3; negu $2, $3; addu $2, $3, 4; subu $sp, $29, 8
addu $2, $3; sll $2, $3, $4; lw $2, ($4); sw $ra, -4($sp); lui $2, %hi(elsewhere); addiu $2, $2, %lo(elsewhere)
mult $2, $3; mflo $2; syscall; sync; break; ll $2, 0($4); sc $2, 0($4); add.d $f0, $f2, $f4; mfc1 $2, $f1
1: beqz $2, 1b; b 2f; jr $31; jalr $25
.set push; .set noreorder; bnez $2, 1b; addiu $2, $2, 1; .set pop
2:
