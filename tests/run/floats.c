/* Floating-point arithmetic, comparisons, conversions and maths intrinsics. */
// CFLAGS: -fno-math-errno -ffp-contract=off -D_GNU_SOURCE
#include "check.h"
#include <math.h>

static volatile double values[] = {0.0, -0.0, 0.5, -0.5, 1, 1.5, 2.5, -2.5, 0.1, 3e9, -1e18, 1e-40, 1e-310, 1e300,
                                   4503599627370497.0, INFINITY, -INFINITY, NAN};

#define FOR_FLOATS(T, name, ...)                     \
  for (unsigned i = 0; i < COUNT(values); i++)       \
    for (unsigned j = 0; j < COUNT(values); j++) {   \
      T a = values[i], b = values[j];                \
      __VA_ARGS__;                                   \
    }                                                \
  report(#T " " name);

#define M mix_double
#define TO(I, low, high) if (a > low && a < high) mix((I)a)

/* For MIPS clang, which builds the reference, crashes on these. There `NAN` signals, so `fmin` may return it or not. */
#ifdef __mips__
#define EXTREMES(a, b)
#define SIGNALS(a) isnan(a)
#else
#define SIGNALS(a) 0
#define EXTREMES(a, b) M(__builtin_elementwise_minimum(a, b)); M(__builtin_elementwise_maximum(a, b))
#endif

#define TEST(T, f)                                                                                               \
  static NOINLINE void test_##T(void) {                                                                          \
    FOR_FLOATS(T, "arithmetic", M(a + b); M(a - b); M(a * b); M(a / b); M(-a); M(a * 2 + (T)0.1); M(fmod##f(a, b))) \
    FOR_FLOATS(T, "compare", mix(a < b); mix(a <= b); mix(a == b); mix(a != b); mix(a > b); mix(!(a >= b));      \
               mix(islessgreater(a, b)); mix(!islessgreater(b, 1)); mix(isunordered(a, b)))                      \
    FOR_FLOATS(T, "branch", if (a == b) mix(1); if (a != 1) mix(2); if (!(a < b)) mix(3); if (a >= b) mix(4))    \
    FOR_FLOATS(T, "select", M(a < b ? a : b); M(a > b ? a : b); M(a == b ? 1 : a); mix(a != b ? i : j); M(i & 1 ? a : b)) \
    FOR_FLOATS(T, "classify", mix(!!isnan(a)); mix(!!isinf(a)); mix(!!isfinite(a)); mix(!!isnormal(a));          \
               mix(!!signbit(a)); mix(fpclassify(a)); mix(__builtin_isfpclass(a, 0x90)); mix(__builtin_isfpclass(a, 0x22c))) \
    FOR_FLOATS(T, "to integer", TO(int8_t, -128, 127); TO(uint16_t, -1, 65535); TO(int32_t, -2e9, 2e9);          \
               TO(uint32_t, -1, 4e9); TO(int64_t, -9e18, 9e18); a *= -10; TO(uint64_t, -1, 1.8e19); M((float)b)) \
    FOR_PAIRS(uint64_t, "to " #T, M((T)a); M((T)(int64_t)a); M((T)(uint32_t)a); M((T)(int)a); M((T)(int8_t)a); M((T)(a < b))) \
    FOR_FLOATS(T, "round", M(floor##f(a)); M(ceil##f(a)); M(trunc##f(a)); M(round##f(a)); M(rint##f(a));         \
               M(nearbyint##f(a)); M(roundeven##f(a));                                                           \
               if (fabs(a) < 1e9) { mix(lround##f(a)); mix(llround##f(a)); mix(lrint##f(a)); mix(llrint##f(a)); }) \
    FOR_FLOATS(T, "exact", M(sqrt##f(a)); M(fabs##f(a)); M(copysign##f(a, b)); M(fma##f(a, b, 1));               \
               M(ldexp##f(a, j)); EXTREMES(a, b);                                                 \
               if ((a || b) && !SIGNALS(a) && !SIGNALS(b)) { M(fmin##f(a, b)); M(fmax##f(a, b)); })              \
    FOR_FLOATS(T, "parts", int e; T whole; M(__builtin_frexp##f(a, &e)); if (isfinite(a)) mix(e);                \
               M(__builtin_modf##f(a, &whole)); M(whole))                                                        \
    FOR_FLOATS(T, "library", M(sin##f(a)); M(cos##f(a)); M(tan##f(a)); M(exp##f(a)); M(exp2##f(a)); M(log##f(a)); \
               M(log2##f(a)); M(log10##f(a)); M(pow##f(a, b)); M(atan2##f(a, b)); M(tanh##f(a)); M(asin##f(a)))  \
    FOR_FLOATS(T, "powi", M(__builtin_powi##f((T)(i / 4), (int)j / 4 - 1)))                                      \
  }

TEST(float, f)
TEST(double, )

/* The operands are small integers, so fusing makes no difference. */
static NOINLINE double contracted(double a, double b, double c) {
#pragma clang fp contract(on)
  return a * b + c;
}

static NOINLINE double _Complex complex_step(double _Complex a, float _Complex b) { return a * b + a / b; }

int main(void) {
  test_float(), test_double();
  double _Complex z = complex_step(OPAQUE(3.0) + 2.0i, OPAQUE(1.0f) - 1.0if);
  printf("%g %g %g\n", contracted(OPAQUE(3.0), 4, 5), __real__ z, __imag__ z);
}
