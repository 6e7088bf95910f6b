/* IEEE quadruple precision where `long double` is that, and doubles elsewhere. */
// CFLAGS: -ffp-contract=off
#include "check.h"
#include <math.h>
#include <stdarg.h>

#if __LDBL_MANT_DIG__ == 113
typedef long double real;
#define ROOT sqrtl
#define MAGNITUDE fabsl
#else
typedef double real;
#define ROOT sqrt
#define MAGNITUDE fabs
#endif

static volatile real values[] = {0.0, -0.0, 1.0, -1.5, (real)1 / 3, 3e18, -2e9, 1e-300, INFINITY};

static NOINLINE void mix_real(real value) {
  if (value != value) mix(1); else mix_bytes(&value, sizeof value);
}

/* The count takes the first register, so the first pair has to skip one. */
static NOINLINE real sum(int count, ...) {
  va_list terms;
  va_start(terms, count);
  real total = 0;
  while (count--) total += va_arg(terms, real);
  va_end(terms);
  return total;
}

int main(void) {
  for (unsigned i = 0; i < COUNT(values); i++)
    for (unsigned j = 0; j < COUNT(values); j++) {
      real a = values[i], b = values[j];
      mix_real(a + b), mix_real(a - b), mix_real(a * b), mix_real(a / b), mix_real(-a), mix_real(a * (real)0.1L);
      mix(a == b), mix(a < b), mix(a >= b), mix_real(a < b ? a : b), mix_real(ROOT(MAGNITUDE(a)));
      mix_double((double)a), mix_double((float)a), mix_real(sum(5, a, b, a, (real)2.5, b));
      if (MAGNITUDE(a) < 9e18) mix((long long)a);
    }
  for (unsigned i = 0; i < COUNT(edges); i++) mix_real(edges[i]), mix_real((int)edges[i]), mix_real((double)edges[i]);
  report("real");
}
