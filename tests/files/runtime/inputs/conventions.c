// Each side keeps many values across calls of the other's functions, which call the C library.
int printf(const char *, ...), snprintf(char *, __SIZE_TYPE__, const char *, ...);
#define JOIN(a, b) a##b
#define NAME(side, name) JOIN(side, name)

#define BOTH_WAYS(convention) \
    __attribute__((convention)) long NAME(THEIRS, convention)(long, double); \
    __attribute__((convention)) long NAME(OURS, convention)(long n, double x) { \
        return snprintf(0, 0, "%ld %g %g", n, x, x * x) + n; \
    } \
    static long NAME(call_, convention)(void) { \
        volatile long n = 3; \
        long a = n, b = n * 2, c = n * 3, d = n * 5, e = n * 7, f = n * 11, g = n * 13, h = n * 17, i = n * 19; \
        double x = n * 0.5, y = n * 0.25; \
        long result = NAME(THEIRS, convention)(a, x); \
        return (((((((((result * a ^ b) * c) ^ d) * e) ^ f) * g) ^ h) * i) * x) * y; \
    }
BOTH_WAYS(preserve_most)
BOTH_WAYS(preserve_all)
BOTH_WAYS(preserve_none)

// An interpreter's loop, with more arguments than even this convention has registers for.
#define STATE long n, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
__attribute__((preserve_none)) long NAME(THEIRS, step)(STATE);
__attribute__((preserve_none)) long NAME(OURS, step)(STATE) {
    if (n == 0) return printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j, k, l);
    __attribute__((musttail)) return NAME(THEIRS, step)(n - 1, l, a, b, c, d, e, f, g, h, i, j + n, k);
}

void NAME(OURS, run)(void) {
    printf("%ld %ld %ld\n", call_preserve_most(), call_preserve_all(), call_preserve_none());
    NAME(THEIRS, step)(1001, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
}
void NAME(THEIRS, run)(void);
__attribute__((weak)) int main(void) { NAME(OURS, run)(), NAME(THEIRS, run)(); }
