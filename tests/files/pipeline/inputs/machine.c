// A stack machine: a jump table, constants in memory, a variable frame, variadic calls and values live across calls.
#include <stdarg.h>
#include <stdio.h>

enum { PUSH, ADD, MULTIPLY, COPY, SWAP, OVER, DROP, JUMP_IF, STOP };

__attribute__((noinline)) long run(const signed char *code, int depth) {
    long stack[depth], *top = stack;
    for (const signed char *at = code;; at++) {
        long first;
        switch (*at) {
        case PUSH: *++top = *++at; break;
        case ADD: top--, top[0] += top[1]; break;
        case MULTIPLY: top--, top[0] *= top[1]; break;
        case COPY: top[1] = top[0], top++; break;
        case SWAP: first = top[0], top[0] = top[-1], top[-1] = first; break;
        case OVER: top[1] = top[-1], top++; break;
        case DROP: top--; break;
        case JUMP_IF: at = *top-- ? code + at[1] - 1 : at + 1; break;
        default: return *top;
        }
    }
}

__attribute__((noinline)) double weigh(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0.25;
    while (count--) {
        int times = va_arg(list, int);
        sum += times * va_arg(list, double);
    }
    va_end(list);
    return sum - 0.25;
}

static long fold(int start, int operation) {
    signed char code[] = {PUSH, start, PUSH, 10, SWAP, OVER, operation, SWAP, PUSH, -1, ADD, COPY, JUMP_IF, 4, DROP, STOP};
    return run(code, 8);
}

int main(void) {
    double squares = 0;
    for (int n = 1; n <= 10; n += 2)
        squares += weigh(2, n, (double)n, n + 1, n + 1.0);
    printf("%ld %ld %.1f\n", fold(1, MULTIPLY), fold(0, ADD), squares);
}
