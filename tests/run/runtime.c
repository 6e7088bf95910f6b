// CFLAGS: -fstack-protector-strong -fstack-clash-protection
// Thread-local storage in each model, guaranteed tail calls, and frames that are protected and probed.
#include <pthread.h>
#include <stdio.h>
#define OPAQUE __attribute__((noinline))
#define MODEL(name) __attribute__((tls_model(name)))

extern __thread int theirs;
extern __thread long their_array[4] MODEL("initial-exec");
__thread int general = 1;
static __thread short local[5] = {2, 3, 4, 5, 6};
__thread char initial MODEL("initial-exec") = 7;
__thread long long exec[3] MODEL("local-exec") __attribute__((aligned(64)));
extern __thread int other_name __attribute__((alias("general")));

OPAQUE int *either(int which) { return which ? &general : &theirs; }

OPAQUE void *count(void *step) {
    int n = (long)step;
    for (int i = 0; i < 3; i++) {
        *either(i & 1) += n, local[i] += n, local[4]++, initial += n, exec[i] += n, exec[2]++, their_array[3] += n;
    }
    printf("%d %d %d %d %d %lld %lld %ld %d\n", general, other_name, theirs, local[1] + local[4], initial, exec[0],
           exec[2], their_array[3], (int)((long)exec & 63));
    return 0;
}

#define ARGUMENTS long n, long a, long b, long c, long d, long e, long f, long g, long h, long i, double x
OPAQUE long odd(ARGUMENTS);
OPAQUE long even(ARGUMENTS) {
    if (n == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + (long)x;
// clang cannot build the reference on the others.
#ifndef __x86_64__
    return odd(n - 1, i, a, b, c, d, e, f, g, h + 1, x + 1);
#else
    __attribute__((musttail)) return odd(n - 1, i, a, b, c, d, e, f, g, h + 1, x + 1);
#endif
}
OPAQUE long odd(ARGUMENTS) { return even(n & ~1, b, a, d, c, f, e, i, h, g, x); }

OPAQUE void fill(volatile char *bytes, int size) { bytes[0] = 1, bytes[size - 1] = 2; }
#define FRAME(name, size, alignment) \
    OPAQUE int name(int n) { \
        _Alignas(alignment) char bytes[size]; \
        fill(bytes, size); \
        return bytes[0] + bytes[size - 1] + n + (int)((long)bytes & (alignment - 1)); \
    }
FRAME(small, 24, 1)
FRAME(one_page, 4096, 16)
FRAME(many_pages, 70001, 8)
FRAME(aligned_pages, 9000, 8192)
OPAQUE int variable(int size) {
    char bytes[size];
    fill(bytes, size);
    return bytes[0] + bytes[size - 1];
}

int main(void) {
    pthread_t thread;
    count((void *)1);
    pthread_create(&thread, 0, count, (void *)10);
    pthread_join(thread, 0);
    count((void *)2);
    printf("%ld\n", even(20, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5));
    printf("%d %d %d %d %d %d\n", small(1), one_page(2), many_pages(3), aligned_pages(4), variable(2), variable(50000));
}
