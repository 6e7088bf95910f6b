#define SEVEN 7
    .globl from_assembly
from_assembly:
    movl $SEVEN, %eax
    retq
    .section .note.GNU-stack,"",@progbits
