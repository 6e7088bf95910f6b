#include <stdio.h>

#define SHOW(value) printf("%d: %lld\n", __LINE__, (long long)(value))
#define APART __attribute__((noinline)) static

int counter = 5;
volatile int one = 1;

#ifndef __hexagon__
APART long long opaque(long long wide, double real, char byte) {
    __asm__("" : "+r"(wide), "+m"(real), "+r"(byte));
    return wide + (long long)real + byte;
}
#endif

#if defined(__x86_64__)
__asm__(".macro twice reg\n addl \\reg, \\reg\n.endm\n"
        ".set FIVE, 5\n"
        ".text\n.p2align 4\n.globl triple\n.type triple, @function\n"
        "triple: .cfi_startproc\n pushq %rbx\n .cfi_adjust_cfa_offset 8\n leal (%rdi,%rdi,2), %eax\n popq %rbx\n"
        " .cfi_adjust_cfa_offset -8\n ret\n .cfi_endproc\n.size triple, .-triple\n"
        ".section .rodata\ngreeting: .asciz \"a;b#\\x41\\n\"\n.balign 4\ntable: .rept 3\n.long FIVE\n.endr\n"
        "table_size: .long . - table\n.text");
int triple(int);
extern const char greeting[] __attribute__((visibility("hidden")));
extern const int table[] __attribute__((visibility("hidden"))), table_size __attribute__((visibility("hidden")));

APART int branches(int n) {
    int out;
    __asm__ goto("lea 7(%1), %0; cmp $1, %1; jz %l[first]; ja %l[second]" : "=&r"(out) : "r"(n) : "cc" : first, second);
    return out;
first:
    return out * 100;
second:
    return -out;
}

APART int counts_down(int n) {
    int steps = 0;
again:
    steps += triple(n);
    __asm__ goto("dec %0; jnz %l[again]" : "+r"(n) : : "cc" : again);
    return steps + n;
}

APART long crowded(long a, long b, long c, long d) {
    long e = a * b, f = c * d, g = a + d, h = b - c;
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; mov %1, %%r8; add %2, %%r8; add %%r8, %0"
                     : "+&r"(e)
                     : "r"(e), "rm"(f)
                     : "rbx", "r8", "r12", "rcx", "rdx", "rsi", "rdi", "r9", "cc");
    return e + f + g + h + a;
}

/* A value left on the x87's stack would overflow it within the loop. */
APART long long on_the_x87(double x, long double y) {
    long double total = 0;
    for (int round = 0; round < 10; round++) {
        long double scaled;
        double sine, cosine;
        int whole;
        __asm__("fscale" : "=t"(scaled) : "0"(y), "u"(x));
        __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"(x));
        __asm__("fyl2x" : "=t"(total) : "0"(total + 8), "u"(y) : "st(1)");
        __asm__("fsub %2, %0" : "=&t"(scaled) : "0"(scaled), "f"((float)round));
        __asm__("fistpl %0" : "=m"(whole) : "t"(scaled) : "st");
        total += whole + 3 * sine + cosine;
    }
    return total * 1000;
}

static void particular(void) {
    unsigned __int128 product;
    __asm__("mulq %2" : "=A"(product) : "a"(-5L), "r"(7L * one) : "cc");
    SHOW((product >> 64) * 100 + product);
    SHOW(on_the_x87(2 * one, 1.5));

    unsigned a = 0, b, c, d;
    __asm__("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
    SHOW(a > 0 && b != 0);
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "0"(1L), "D"(-1L), "S"(0L), "d"(0L) : "rcx", "r11", "memory");
    SHOW(result);

    char from[9] = "assembly", to[9], *source = from, *destination = to;
    unsigned long count = sizeof from;
    __asm__ volatile("cld; rep; movsb" : "+S"(source), "+D"(destination), "+c"(count) : : "memory");
    puts(to);

    int local[4] = {1, 2, 3, 4}, old = 10;
    _Bool is_zero;
    __asm__("lock xadd %0, %1" : "+r"(old), "+m"(local[2]));
    __asm__("subl %2, %0" : "+m"(counter), "=@ccz"(is_zero) : "ir"(5));
    SHOW(old * 1000 + local[2] * 10 + is_zero);
    __asm__("btsl %1, %0" : "+m"(local[one]) : "Ir"(4) : "cc");
    SHOW(local[1]);

    unsigned short swapped = 0x1234;
    __asm__("xchgb %b0, %h0" : "+Q"(swapped));
    unsigned long low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "%0"(-3UL), "rm"(5UL * one) : "cc");
    __asm__("rol %b1, %k0" : "+r"(low) : "c"(4));
    SHOW(swapped + low + high);

    double root;
    __asm__("sqrtsd %1, %0" : "=x"(root) : "xm"(81.0 * one));
    __asm__("movq %1, %0" : "=r"(low) : "x"(root));
    SHOW(low);

    int sum = 0, n = 10;
    __asm__("1: add %1, %0\n dec %1\n jz 2f\n .fill 200, 1, 0x90\n jmp 1b\n2: twice %0\n add $FIVE + %c2, %0\n"
            ".pushsection .rodata\n.Lown%=: .long 2b - 1b\n.popsection\n add .Lown%=(%%rip), %0"
            : "+r"(sum), "+r"(n)
            : "i"(3));
    SHOW(sum);
    __asm__("{lea %a1, %0|}" : "=r"(source) : "i"(&counter));
    SHOW(source == (char *)&counter);

    SHOW(triple(14) + table[2] + table_size);
    fputs(greeting, stdout);
    SHOW(branches(0) + branches(one) + branches(2));
    SHOW(counts_down(3 + one));
    SHOW(crowded(one, 2, 3, 4));
}
#elif defined(__riscv) || defined(__mips__)
#ifdef __riscv
#define BRANCH "bnez"
#else
#define BRANCH "bne $0,"
#endif

APART int branches(int n) {
    int out;
    __asm__ goto("move_it %0, %1; " BRANCH " %1, %l[other]" : "=&r"(out) : "r"(n) : : other);
    return out + 1;
other:
    return out * 100;
}
__asm__(".macro move_it to, from\n or \\to, \\from, \\from\n.endm");

static void particular(void) {
    int local[3] = {1, 2, 3}, value, sum = 0, n = 10;
    __asm__("lw %0, %1; xori %0, %0, %2; sw %0, %1" : "=&r"(value), "+m"(local[2]) : "I"(8));
    __asm__("sw %z1, %0" : "=m"(counter) : "rJ"(0));
    SHOW(value + local[2] + counter);
    __asm__("1: add %0, %0, %1; addi %1, %1, -1; " BRANCH " %1, 1b" : "+r"(sum), "+r"(n));
    __asm__("li %0, 0x12345ffe" : "=r"(value));
    SHOW(sum + value);
    SHOW(branches(0) + branches(one));
#if __riscv_xlen == 64
    long wide;
    __asm__("li %0, 0xfedcba9876543210" : "=r"(wide));
    SHOW(wide);
#endif
#ifdef __riscv
    int *address;
    __asm__("1: auipc %0, %%pcrel_hi(%1); addi %0, %0, %%pcrel_lo(1b)" : "=r"(address) : "i"(&counter));
    SHOW(address == &counter);
    __asm__("amoadd.w %0, %2, %1" : "=r"(value), "+A"(local[1]) : "r"(40));
    SHOW(value * 100 + local[1]);
#endif
}
#endif

int main(void) {
#ifndef __hexagon__
    SHOW(opaque(0x100000002LL * one, 3.5, 4));
    particular();
#endif
}
