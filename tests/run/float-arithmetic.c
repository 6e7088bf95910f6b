/* Floating-point operations that need no C library, so that they also run where floats are done by calls. */
// CFLAGS: -ffp-contract=off
#include "check.h"

static volatile double values[] = {0.0, -0.0, 1.0, -1.5, 0.1, 3e9, -2e9, 1e-40, 1e300, __builtin_inf(), __builtin_nan("")};

#define EXERCISE(T)                                                                                  \
  for (unsigned i = 0; i < COUNT(values); i++)                                                       \
    for (unsigned j = 0; j < COUNT(values); j++) {                                                   \
      T a = values[i], b = values[j];                                                                \
      mix_double(a + b), mix_double(a - b), mix_double(a * b), mix_double(a / b), mix_double(-a);    \
      mix(a == b), mix(a != b), mix(a < b), mix(a <= b), mix(a > b), mix(a >= b), mix(!(a < b));     \
      mix(__builtin_isunordered(a, b)), mix(__builtin_islessgreater(a, b));                          \
      mix_double(a < b ? a : b);                                                                     \
      if (a > -2.1e9 && a < 2.1e9) mix((int)a);                                                      \
      if (a >= 0 && a < 4e9) mix((unsigned)a);                                                       \
    }                                                                                                \
  for (unsigned i = 0; i < COUNT(edges); i++) mix_double((T)(int)edges[i]), mix_double((T)(unsigned)edges[i]); \
  report(#T);

int main(void) {
  EXERCISE(float)
  EXERCISE(double)
}
