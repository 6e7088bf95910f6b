start: cpuid; rdtsc; rdtscp; rdpmc; rdmsr; wrmsr; xgetbv; xsetbv; syscall; sysretq; sysenter; iretq; swapgs; hlt
cli; sti; cld; std; clc; stc; cmc; lahf; sahf; leave; pushf; popf; emms; vzeroupper; vzeroall; wbinvd; xend; xtest
rdpkru; wrpkru; serialize; monitor; mwait; wait; fninit; finit; fnclex; fclex; xlatb; pause; mfence; ud2; int3
movsb; movsw; movsl; movsq; cmpsb; cmpsq; stosw; lodsl; scasb; rep movsb; rep; stosq; repne scasb; rep nop
mov %eax, %ebx; MOV $1, %AL; mov $0x123456789, %rax; movq $-1, %rcx; movl $(3 + 4 * 2) << 1, 8(%rsp)
mov (%rax,%rbx,4), %r9w; mov -8(,%rcx,8), %rdx; mov %fs:0x28, %rax; mov %gs:8(%rbx), %eax; lea (1+2)(%r13), %rsi
mov elsewhere(%rip), %eax; movq elsewhere@GOTPCREL(%rip), %rax; movl $elsewhere+4, %edi; call elsewhere@PLT; jmp elsewhere
jne elsewhere; call *%rax; jmp *8(%rbx); ret; push %rbp; push $1; pushq (%rax); pop %r12; popq 8(%rsp)
add $1, %eax; add $300, %eax; adc %rdx, (%rdi); sbb %al, %ah; andl $-16, %esp; cmpb $'a', (%rsi); test (%rax), %ecx
sal $3, %eax; shr %cl, %rdx; sar %ebx; rcl $2, %eax; rcrq (%rax); rcl %cl, %bl; shld %rax, %rdx; imul $5, %eax
movzx %al, %ecx; movzx %bx, %rdx; movsx %al, %ecx; movslq %eax, %rdx; movzbl %ah, %eax; cdq; cqo; cdqe; bswap %r8
setz %al; setnae (%rax); setc %dh; cmovnz %eax, %ebx; cmovl (%rax), %rcx; cmovle %ax, %bx
lock; xadd %eax, (%rdi); lock cmpxchg %rcx, (%rdi); lock incl (%rax); lock btsq %rax, (%rdi); xchg (%rdi), %eax
btrl $3, (%rax); bt %eax, %ebx; cmpxchg8b (%rdi); lock cmpxchg16b (%rdi); bsf %eax, %ecx; popcnt %rax, %rbx
crc32b (%rsi), %eax; crc32 %rax, %rdx; crc32w %ax, %ecx; rdrand %rax; movbe (%rax), %ecx; mulx %rax, %rbx, %rcx
adcx %rax, %rbx; adox (%rax), %ecx; in %dx, %al; out %eax, $0x80; int $0x80; int $3; nopl (%rax); movnti %eax, (%rdi)
stmxcsr (%rax); ldmxcsr (%rax); fnstcw (%rax); fstcw (%rax); fldcw (%rax); fnstsw %ax; clflush (%rax); prefetchw (%rax)
movd %rax, %xmm0; movq %xmm1, %rdx; movdqu (%rax), %xmm8; pxor %xmm1, %xmm2; aesenc %xmm1, %xmm0; pshufb (%rax), %xmm9
pclmulqdq $17, %xmm1, %xmm2; cvtsi2sd %rax, %xmm0; cmpltsd %xmm1, %xmm0
fchs; fabs; ftst; fxam; fld1; fldl2t; fldl2e; fldpi; fldlg2; fldln2; fldz; f2xm1; fyl2x; fptan; fpatan; fxtract; fprem1
fdecstp; fincstp; fprem; fyl2xp1; fsincos; fscale; fsin; fcos; fnop; fcompp; fucompp; fxch; fucomp; fucom %st(2)
fsubp; fdivrp %st(2); fsub %st(3); fsubr %st, %st(2); fdiv %st(0), %st(1); fmul %st(1), %st(0); fdivrs (%rax); faddl (%rax)
fld %st; fst %st(1); ffree %st(7); fsts (%rax); fstl (%rax); fildl (%rax); fistl (%rax); fistpl (%rax); fistpq (%rax)
.irp op, pshufb, phaddw, phaddd, phaddsw, pmaddubsw, phsubw, phsubd, phsubsw, psignb, psignw, psignd, pmulhrsw, ptest, pabsb, pabsw
\op %xmm9, %xmm1
.endr
.irp op, pabsd, pmovsxbw, pmovsxbd, pmovsxbq, pmovsxwd, pmovsxwq, pmovsxdq, pmuldq, pcmpeqq, packusdw
\op (%rax), %xmm9
.endr
.irp op, pmovzxbw, pmovzxbd, pmovzxbq, pmovzxwd, pmovzxwq, pmovzxdq, pcmpgtq, pminsb, pminsd, pminuw
\op (%rax), %xmm9
.endr
.irp op, pminud, pmaxsb, pmaxsd, pmaxuw, pmaxud, pmulld, phminposuw, aesimc, aesenc, aesenclast
\op (%rax), %xmm9
.endr
.irp op, aesdec, aesdeclast
\op (%rax), %xmm9
.endr
.irp op, roundps, roundpd, roundss, roundsd, blendps, blendpd, pblendw, palignr, insertps
\op $1, %xmm2, %xmm9
.endr
.irp op, dpps, dppd, mpsadbw, pclmulqdq, pcmpestrm, pcmpestri, pcmpistrm, pcmpistri, aeskeygenassist
\op $1, %xmm2, %xmm9
.endr
lea 7(%edi), %eax; movb %al, (%r8d,%edx,2)
1: loop 1b; jrcxz 1f; jz 1f; jnc 2f # a comment; nop
1: .skip 130, 0x90 /* another */
2: .p2align 3
.irp reg, rax, r9
inc %\reg
.endr
.if 2 > 3
bad
.elseif 1
.byte 0x90, 0b10010000, 0220
.else
bad
.endif
.intel_syntax noprefix
mov rax, rbx; add dword ptr [rdi + 4*rcx - 8], 5; lea rax, [rip + elsewhere]; movzx eax, byte ptr [rsi]
mov rax, qword ptr fs:[0]; lock xadd [rdi], eax; call rax; jmp qword ptr [rax]; rep stosd; shl eax, cl; push -1
fld dword ptr [rax]; fild qword ptr [rax]; movd xmm0, dword ptr [rax]; setb byte ptr [rax]
.att_syntax
