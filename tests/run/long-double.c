/* `long double`: the x87's format, IEEE quadruple precision or a double, as the target has it. */
// CFLAGS: -ffp-contract=off -fno-math-errno
#include "check.h"
#include <complex.h>
#include <math.h>
#include <stdarg.h>

typedef long double real;
typedef long double complex complex_real;
struct boxed { real value; };

static volatile real values[] = {0.0, -0.0, 1.0, -1.5, 2.5, (real)1 / 3, 3e18, 1.5e19, -2e9, 1e-300, __LDBL_MAX__,
                                 __LDBL_DENORM_MIN__, INFINITY, NAN};

/* These come from clang. */
real peer_mixed(int a, real b, double c, real d, long e, ...);
complex_real peer_swap(complex_real z);
struct boxed peer_halve(struct boxed boxed);
real peer_calls(real (*back)(real, float, real), complex_real (*pair)(real, real));

/* The x87's format has padding. */
static NOINLINE void mix_real(real value) {
  if (value != value) mix(1); else mix_bytes(&value, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof value);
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

static real difference(real a, float b, real c) { return a - b - c; }
static complex_real pair(real a, real b) { return __builtin_complex(a, b); }

/* A result that nobody wants must still leave the x87's stack, even after a call in tail position. */
static NOINLINE void discard(real a) { peer_mixed(1, a, 2, a, 3, a); }

static void binary(real a, real b) {
  mix_real(a + b), mix_real(a - b), mix_real(a * b), mix_real(a / b), mix_real(copysignl(1, b == b ? b : 1) * a);
  mix(a == b), mix(a != b), mix(a < b), mix(a <= b), mix(a > b), mix(a >= b), mix(!(a < b)), mix(!(a >= b));
  mix(islessgreater(a, b)), mix(!islessgreater(a, b)), mix(isunordered(a, b)), mix_real(a < b ? a : b);
  /* To MIPS's library, clang's NaN is a signalling one. */
  if (__LDBL_MANT_DIG__ > 53 ? a != b : islessgreater(a, b)) mix_real(fminl(a, b)), mix_real(fmaxl(a, b));
  mix_real(sum(5, a, b, a, (real)2.5, b)), mix_real(peer_mixed(7, a, 0.5, b, -3, a)), discard(a);
  complex_real z = peer_swap(pair(a, b));
  mix_real(creall(z)), mix_real(cimagl(z));
}

static void unary(real a) {
  mix_real(-a), mix_real(fabsl(a)), mix_real(a * 0.1L), mix_real(sqrtl(a)), mix_double((double)a), mix_double((float)a);
  mix_real(floorl(a)), mix_real(ceill(a)), mix_real(truncl(a)), mix_real(rintl(a)), mix_real(roundl(a));
  mix_real(fmodl(a, 7)), mix_real(sinl(a)), mix_real(fmal(a, a, 1)), mix_real(ldexpl(a, 3));
  mix_real(__builtin_powil(a, OPAQUE(3))), mix_real(peer_halve((struct boxed){a}).value);
  mix(fpclassify(a)), mix(!!isinf(a)), mix(!!isnormal(a)), mix(!!isfinite(a)), mix(a == a && signbit(a));
  mix(__builtin_isfpclass(a, 0x90)), mix(__builtin_isfpclass(a, 0x10e));
  real whole;
  mix_real(modfl(a, &whole)), mix_real(whole);
  if (fabsl(a) < 9e18) mix((long long)a), mix(llrintl(a));
  if (fabsl(a) < 100) mix((signed char)a), mix((short)a), mix((int)a), mix((unsigned)fabsl(a));
  if (a >= 0 && a < 1.8e19) mix((unsigned long long)a);
}

int main(void) {
  for (unsigned i = 0; i < COUNT(values); i++)
    for (unsigned j = 0; j < COUNT(values); j++) binary(values[i], values[j]);
  report("binary");
  for (unsigned i = 0; i < COUNT(values); i++) unary(values[i]);
  report("unary");
  for (unsigned i = 0; i < COUNT(edges); i++) {
    uint64_t n = edges[i];
    mix_real(n), mix_real((int64_t)n), mix_real((int)n), mix_real((unsigned)n), mix_real((short)n), mix_real((_Bool)n);
    mix_real((double)n), mix_real((float)n);
  }
  report("conversions");
  complex_real z = pair(values[3], values[5]), quotient = z * z / (z + 1);
  printf("%La %La %.25Lg\n", creall(quotient), cimagl(quotient), peer_calls(difference, pair));
}
