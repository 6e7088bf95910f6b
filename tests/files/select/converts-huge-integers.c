/* Floats to and from integers that no library converts. llc gets some of these wrong, so the program checks them itself,
   against the library's conversions of 128 bits. */
// RUN: clang-22 -O1 -fPIC -S -emit-llvm %s -o - | lowr -verify-machineinstrs -filetype=obj -o %t.o
// RUN: clang-22 %t.o -o %t && ./%t
// CHECK: 0 wrong of 9000
#include <stdint.h>
#include <stdio.h>

typedef unsigned _BitInt(200) huge;
typedef _BitInt(200) signed_huge;
typedef unsigned __int128 wide;

static int wrong, total;
#define EXPECT(truth) (total++, (truth) || (wrong++, printf("line %d: %s\n", __LINE__, #truth)))

/* `n` is `top << shift`, plus a rest that only decides ties. */
#define CHECKER(NAME, T)                                                                  \
  static __attribute__((noinline)) void NAME(huge n, wide top, int shift) {               \
    T expected = top, scale = 1;                                                          \
    for (int i = 0; i < shift; i++) scale *= 2;                                           \
    huge rounded = (huge)(wide)expected << shift;                                         \
    expected *= scale;                                                                    \
    EXPECT((T)n == expected), EXPECT((T)(signed_huge)-n == -expected);                    \
    int is_finite = expected - expected == 0;                                             \
    EXPECT(!is_finite || (huge)expected == rounded);                                      \
    EXPECT(!is_finite || (signed_huge)-expected == (signed_huge)-rounded);                \
    EXPECT((huge)((T)(top % 8) / 3) == top % 8 / 3);                                      \
  }
CHECKER(single, float)
CHECKER(twice, double)
CHECKER(extended, long double)
CHECKER(quad, __float128)

static __attribute__((noinline)) void divide(huge n, huge divisor) {
  huge quotient = n / divisor, remainder = n % divisor;
  if (quotient * divisor + remainder != n || remainder >= divisor) wrong++;
  if (-(signed_huge)n / (signed_huge)divisor != -(signed_huge)quotient) wrong++;
}

int main(void) {
  uint64_t state = 1;
  for (int round = 0; round < 450; round++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    /* Few bits make ties, and zero. */
    huge digits = round % 3 ? ((huge)state * state * state) >> (state >> 56) % 192 : (huge)(state >> 40 & 1) << 24 | 1;
    huge n = round == 0 ? 0 : round % 3 ? digits : digits << round % 170 | (round % 2);
    int shift = 0;
    while (n >> shift >> 120) shift++;
    wide top = n >> shift | (n >> shift << shift != n);
    single(n, top, shift), twice(n, top, shift), extended(n, top, shift), quad(n, top, shift);
    divide(n, n >> round % 150 | 3);
  }
  printf("%d wrong of %d\n", wrong, total);
}
