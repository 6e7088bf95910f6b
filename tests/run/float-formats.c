/* `half`, `bfloat` and `fp128`. */
// TARGETS: x86_64 riscv64
// CFLAGS: -ffp-contract=off -fno-math-errno -Xclang -ffloat16-excess-precision=none
#include "check.h"

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif
typedef _Float16 half;
typedef half halves __attribute__((vector_size(8)));

/* These come from clang. The registers run out before the last arguments. */
half peer_halves(half, __bf16, float, half, half, half, half, half, half, __bf16);
quad peer_quads(quad, int, quad, quad, quad, quad, quad, quad, quad, double, quad);
halves peer_lanes(int, halves);

#define MIX(x) ({ __auto_type value = (x); if (value != value) mix(1); else mix_bytes(&value, sizeof value); })

static volatile double values[] = {0, -0.0, 1, -1.5, 1.0 / 3, 2049, 2051, 2049.0000001, 257.0000001, 65504, 65519.9, 65520,
                                   6e-8, 2.98e-8, 2.99e-8, 6.1e-5, 1e30, -3e38, 1e55, 1.0 / 0, 0.0 / 0};

#define OPERATIONS(T)                                                                         \
  for (unsigned i = 0; i < COUNT(values); i++) {                                              \
    T a = values[i];                                                                          \
    MIX(a), MIX((T)(float)values[i]), MIX((float)a), MIX((double)a), MIX((T)-a);              \
    if (a > -100 && a < 100) mix((int)a), mix((long long)a), mix((signed char)a);             \
    for (unsigned j = 0; j < COUNT(values); j += 2) {                                         \
      T b = values[j];                                                                        \
      MIX((T)(a + b)), MIX((T)(a - b)), MIX((T)(a * b)), MIX((T)(a / b)), MIX(a < b ? a : b); \
      mix(a == b), mix(a >= b), mix(__builtin_isunordered(a, b));                             \
    }                                                                                         \
  }                                                                                           \
  for (unsigned i = 0; i < COUNT(edges); i++) MIX((T)(short)edges[i]), MIX((T)(unsigned char)edges[i]); \
  report(#T);

int main(void) {
  OPERATIONS(half) OPERATIONS(__bf16) OPERATIONS(quad)

  for (unsigned bits = 0; bits < 0x10000; bits += 7) {
    half a = ((union { uint16_t bits; half value; }){bits}).value;
    MIX((float)a), MIX((half)(a * 1.0005f)), mix(__builtin_isnormal(a)), MIX(__builtin_sqrtf16(a));
  }
  report("halves");

  half h = values[4];
  quad q = (quad)1 / OPAQUE(3);
  MIX(peer_halves(h, 2, 3, 4, 5, 6, 7, 8, -h, 10)), MIX(peer_quads(q, 2, 3, 4, 5, 6, 7, 8, 9, 10, -q));
  MIX((quad)(long double)q), mix(__builtin_isnormal(q)), mix(__builtin_isinf(q / 0));
  halves lanes = peer_lanes(3, (halves){h, 1, 2, 3} * h);
  for (int lane = 0; lane < 4; lane++) MIX(lanes[lane]);
  report("calls");
}
