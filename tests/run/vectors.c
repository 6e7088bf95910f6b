/* Vector types that fit a register, are smaller or are larger, and loops that clang vectorises. */
// CFLAGS: -fwrapv -ffp-contract=off -fno-math-errno
#include "check.h"

#define VECTOR(name, T, lanes)                                                       \
  typedef T name __attribute__((vector_size(sizeof(T) * lanes)));                    \
  static NOINLINE name name##_load(unsigned first) {                                 \
    name v;                                                                          \
    for (int k = 0; k < lanes; k++) v[k] = (T)(int64_t)edges[(first + k * 3) % COUNT(edges)]; \
    return v;                                                                        \
  }

#define MIX(x) ({ __auto_type result = (x); mix_bytes(&result, sizeof result); })

#define FOR_VECTORS(V, name, ...)                         \
  for (unsigned i = 0; i < COUNT(edges); i++) {           \
    V a = V##_load(i), b = V##_load(i * 7 + 1);           \
    __VA_ARGS__;                                          \
  }                                                       \
  report(#V " " name);

#define INTEGERS(V, T, lanes)                                                                                    \
  VECTOR(V, T, lanes)                                                                                            \
  static NOINLINE void test_##V(void) {                                                                          \
    typedef float floats __attribute__((vector_size(4 * lanes)));                                                \
    typedef int ints __attribute__((vector_size(4 * lanes)));                                                    \
    FOR_VECTORS(V, "ring", MIX(a + b); MIX(a - b); MIX(a * b); MIX(-a); MIX(a & ~b); MIX(a | b); MIX(a ^ (T)i))  \
    FOR_VECTORS(V, "divide", MIX(a / ((b & 63) + 1)); MIX(a % 7))                                                \
    FOR_VECTORS(V, "shift", MIX(a << 3); MIX(a >> 2); MIX(a >> (b & 7)); MIX(a << (T)(i & 7)))                   \
    FOR_VECTORS(V, "compare", MIX(a < b); MIX(a >= b); MIX(a == b); MIX(a != 0))                                 \
    FOR_VECTORS(V, "order", MIX(__builtin_elementwise_min(a, b)); MIX(__builtin_elementwise_max(a, b));          \
                MIX(__builtin_elementwise_add_sat(a, b)); MIX(__builtin_elementwise_sub_sat(a, b));              \
                MIX(__builtin_elementwise_popcount(a)))                                                          \
    FOR_VECTORS(V, "reduce", mix(__builtin_reduce_add(a)); mix(__builtin_reduce_mul(a | 1)); mix(__builtin_reduce_and(a)); \
                mix(__builtin_reduce_or(a < b)); mix(__builtin_reduce_xor(a)); mix(__builtin_reduce_min(a));     \
                mix(__builtin_reduce_max(a)))                                                                    \
    FOR_VECTORS(V, "lanes", mix(a[i % lanes]); b[i % lanes] = a[1]; MIX(b); MIX(i & 1 ? a : b);                  \
                MIX(__builtin_shufflevector(a, b, 1, lanes, 0, 2 * lanes - 1)))                                  \
    FOR_VECTORS(V, "convert", MIX(__builtin_convertvector(a, ints)); MIX(__builtin_convertvector(a, floats)))    \
  }

#define FLOATS(V, T, lanes)                                                                                      \
  VECTOR(V, T, lanes)                                                                                            \
  static NOINLINE void test_##V(void) {                                                                          \
    typedef double doubles __attribute__((vector_size(8 * lanes)));                                              \
    typedef int ints __attribute__((vector_size(4 * lanes)));                                                    \
    FOR_VECTORS(V, "arithmetic", MIX(a + b); MIX(a - b); MIX(a * b); MIX(a / (b + (T)0.5)); MIX(-a))             \
    FOR_VECTORS(V, "compare", MIX(a < b); MIX(a >= b); MIX(a == b); MIX(a != b))                                 \
    FOR_VECTORS(V, "maths", MIX(__builtin_elementwise_sqrt(__builtin_elementwise_abs(a)));                       \
                MIX(__builtin_elementwise_floor(a / 3)); MIX(__builtin_elementwise_copysign(a, b));              \
                mix_double(__builtin_reduce_max(a)))                                                             \
    FOR_VECTORS(V, "convert", MIX(__builtin_convertvector(a, doubles)); MIX(__builtin_convertvector(a / (T)1e11, ints))) \
  }

INTEGERS(s8x16, int8_t, 16) INTEGERS(u8x4, uint8_t, 4) INTEGERS(u16x8, uint16_t, 8) INTEGERS(s16x4, int16_t, 4)
INTEGERS(s32x4, int32_t, 4) INTEGERS(u32x8, uint32_t, 8) INTEGERS(s64x2, int64_t, 2) INTEGERS(u64x4, uint64_t, 4)
FLOATS(f32x2, float, 2) FLOATS(f32x4, float, 4) FLOATS(f64x2, double, 2) FLOATS(f64x4, double, 4)

typedef float f32x3 __attribute__((ext_vector_type(3)));

NOINLINE f32x3 cross(f32x3 a, f32x3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }

NOINLINE void loops(uint8_t *restrict bytes, int16_t *restrict halves, int *restrict words, float *restrict reals, int n) {
  int sum = 0, largest = -1, count = 0;
  for (int i = 0; i < n; i++) bytes[i] = i * 37 + (i >> 2);
  for (int i = 0; i < n; i++) halves[i] = bytes[n - 1 - i] * 201 - 9000;
  for (int i = 0; i < n; i++) words[i] = halves[i] > 0 ? halves[i] * bytes[i] : -halves[i];
  for (int i = 0; i < n; i++) reals[i] = words[i] * 0.5f;
  for (int i = 0; i < n; i++) sum += words[i], largest = words[i] > largest ? words[i] : largest;
  for (int i = 0; i < n; i++) count += bytes[i] > 100;
  for (int i = 0; i < n / 2; i++) bytes[i] = (halves[2 * i] + halves[2 * i + 1] + 1) >> 1;
  mix(sum), mix(largest), mix(count), mix_bytes(bytes, n), mix_bytes(reals, n * sizeof *reals), report("loops");
}

int main(void) {
  test_s8x16(), test_u8x4(), test_u16x8(), test_s16x4(), test_s32x4(), test_u32x8(), test_s64x2(), test_u64x4();
  test_f32x2(), test_f32x4(), test_f64x2(), test_f64x4();
  f32x3 normal = cross((f32x3){OPAQUE(1.0f), 2, 3}, (f32x3){-4, 5, 7});
  printf("%g %g %g\n", normal.x, normal.y, normal.z);
  uint8_t bytes[99]; int16_t halves[99]; int words[99]; float reals[99];
  loops(bytes, halves, words, reals, OPAQUE(99));
}
