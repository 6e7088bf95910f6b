/* The x87 stores the leading bit, so some encodings contradict their exponent. None of those is a number. */
// TARGETS: x86_64
#include "check.h"

static NOINLINE void classify(long double x) {
  printf("%d%d%d%d%d%d ", __builtin_isnan(x), __builtin_issignaling(x), __builtin_isinf(x) != 0, __builtin_isnormal(x),
         __builtin_issubnormal(x), __builtin_iszero(x));
}

int main(void) {
  static const uint16_t exponents[] = {1, 0x3fff, 0x7ffe, 0x7fff, 0xffff};
  static const uint64_t significands[] = {0, 1, 1ull << 62, 1ull << 63, 1ull << 63 | 1, 3ull << 62};
  for (unsigned i = 0; i < COUNT(exponents); i++, puts(""))
    for (unsigned j = 0; j < COUNT(significands); j++) {
      union { struct { uint64_t significand, exponent; }; long double x; } bits = {{significands[j], exponents[i]}};
      classify(OPAQUE(bits.x));
    }
}
