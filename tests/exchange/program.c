// Each function needs something of MIR that the others do not.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

struct wide { long words[5]; };

int counter = 3;
static jmp_buf resume;

APART double sum_of(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    double sum = 0;
    while (count--) sum += va_arg(arguments, double) * va_arg(arguments, int);
    va_end(arguments);
    return sum;
}

APART double scaled_sum(double scale, double bias, ...) {
    va_list arguments;
    va_start(arguments, bias);
    double sum = bias;
    for (double next; (next = va_arg(arguments, double)) != 0;) sum += scale * next;
    va_end(arguments);
    return sum;
}

APART long nine(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g + 17 * h + 19 * i + counter;
}

APART long pushes(long a, const long *b) {
    return nine(a, 1, 2, 3, 4, 5, *b, a + 1, 77) + nine(1, 2, 3, 4, 5, 6, 7, 8, a);
}

APART long tail_call(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return nine(b, a, c, d, e, f, g, h, i);
}

APART long tail_call_moving_arguments(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
#if defined SELECTED_BY_LLC && defined __x86_64__
    __attribute__((musttail))
#endif
    return nine(a, b, c, d, e, f, i, g, h);
}

APART long by_value(struct wide value, int at) {
    value.words[at] += 5;
    return value.words[0] ^ value.words[at];
}

APART int by_table(int key, int value) {
    switch (key) {
    case 0: return value * counter;
    case 1: case 5: return value >> 3;
    case 2: counter++; return -value;
    case 3: return value / counter;
    case 4: return __builtin_bswap32(value);
    default: return __builtin_ctz(value | 256);
    }
}

APART int threaded(const unsigned char *code) {
    static void *const steps[] = {&&add, &&twice, &&stop};
    int value = 1;
    goto *steps[*code++];
add:
    value += counter;
    goto *steps[*code++];
twice:
    value *= 2;
    goto *steps[*code++];
stop:
    return value;
}

APART void vectors(int *restrict to, const short *from, int count) {
    for (int at = 0; at < count; at++) to[at] = (from[at] > 7 ? from[at] : 9) * 4 + at;
}

APART int on_the_stack(int count) {
    _Alignas(64) int aligned[40];
    short varying[count];
    for (int at = 0; at < count; at++) varying[at] = at * at;
    vectors(aligned, varying, count);
    return aligned[count - 1] + aligned[2] + (int)((unsigned long)aligned % 64);
}

APART void high_byte(unsigned char *to, unsigned value) {
    to[0] = value >> 8;
    to[1] = (value >> 8 & 255) % 7;
}

typedef unsigned _BitInt(2 * __LONG_WIDTH__) wide;

APART unsigned long double_width(unsigned long a, unsigned long b) {
    wide product = (wide)a * b + a;
    return (unsigned long)(product >> (b & (8 * sizeof product - 1))) ^ (unsigned long)(product / 1000003);
}

APART int atomics(int *cell) {
#if defined SELECTED_BY_LLC && defined __mips__
    /* llc selects pseudo-instructions for these, which the description lacks. */
    return *cell;
#endif
    int expected = __atomic_fetch_add(cell, 2, __ATOMIC_SEQ_CST) + 2;
    __atomic_compare_exchange_n(cell, &expected, 40, 0, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE);
    return __atomic_exchange_n(cell, 1, __ATOMIC_ACQ_REL);
}

APART int jumps_back(int value) {
    volatile int rounds = 0;
    if (setjmp(resume) < value) longjmp(resume, ++rounds);
    return rounds;
}

int main(int count, char **arguments) {
    long seed = 41 + count;
    struct wide value = {{seed, 2, 3, 4, 5}};
    unsigned char bytes[2];
    printf("%g %g\n", sum_of(2, 1.5, 2, 0.25, 8), scaled_sum(2, 0.5, 1.0, 2.5, 4.0, 8.0, 16.0, 32.0, 64.0, 0.0));
    printf("%ld %ld\n", pushes(seed, &value.words[2]), by_value(value, count));
    printf("%ld\n", tail_call(seed, 2, 3, 4, 5, 6, 7, 8, 9));
    printf("%ld\n", tail_call_moving_arguments(seed, 2, 3, 4, 5, 6, 7, 8, 9));
    for (int key = 0; key < 7; key++) printf("%d ", by_table(key, 1000 + count));
    printf("%d %d\n", threaded((const unsigned char[]){0, 1, 1, 0, 2}), on_the_stack(30 + count));
    high_byte(bytes, 0x1234 * count);
    printf("%d %d %lu\n", bytes[0], bytes[1], double_width(0x123456789abcdef * seed, 0xfedcba9876543 + count));
    printf("%d %d %d\n", atomics(&counter), jumps_back(3), strlen(arguments[0]) > 0);
    return 0;
}
