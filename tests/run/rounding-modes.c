/* Under strict semantics, an operation happens where it stands: in that rounding mode, and raising its exceptions. */
// TARGETS: x86_64 riscv64
// CFLAGS: -frounding-math -ffp-exception-behavior=strict -fno-math-errno
#include "check.h"
#include <fenv.h>
#include <math.h>

static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

/* Each result is the same expression of the same values, which tempts a pass to hoist or share it. */
static NOINLINE void in_every_mode(double a, double b, uint64_t n) {
  for (unsigned i = 0; i < COUNT(modes); i++) {
    fesetround(modes[i]);
    double results[] = {a / b, (float)(a / b), sqrt(b), n, (float)n, rint(a / b), lrint(b / 2), (long double)a / b};
    int mode = __builtin_flt_rounds();
    fesetround(FE_TONEAREST);
    for (unsigned at = 0; at < COUNT(results); at++) printf("%a ", results[at]);
    printf("%d\n", mode);
  }
}

/* Nothing uses the result. */
#define RAISED(expression) \
  feclearexcept(FE_ALL_EXCEPT), (void)(expression), printf("%s: %d\n", #expression, fetestexcept(FE_ALL_EXCEPT))

static NOINLINE void exceptions(double zero, double one, double nan, double large) {
  RAISED(one / zero), RAISED(zero / zero), RAISED(one / 3), RAISED(one + one), RAISED((float)(large * large * large));
  RAISED(one < nan), RAISED(one == nan), RAISED(isless(one, nan)), RAISED(zero < one);
  RAISED((uint64_t)one), RAISED((uint64_t)large), RAISED((int)nan);
  printf("%d %d %d %llu\n", one < nan, one != nan, zero < one, (unsigned long long)large);
}

int main(void) {
  in_every_mode(OPAQUE(1.0), OPAQUE(3.0), OPAQUE(0xfedcba9876543211));
  in_every_mode(OPAQUE(-2.0), OPAQUE(7.0), OPAQUE(0x7ffffffffffffff1));
  exceptions(OPAQUE(0.0), OPAQUE(1.0), OPAQUE(NAN), OPAQUE(1.5e19));
}
