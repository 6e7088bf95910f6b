/* The builtins that become integer, memory and hint intrinsics. */
// CFLAGS: -fwrapv
#include "check.h"

#define ARITHMETIC(T)                                                                                            \
  FOR_PAIRS(T, "overflow", T c; mix(__builtin_add_overflow(a, b, &c)); mix(c); mix(__builtin_sub_overflow(a, b, &c)); \
            mix(c); if (__builtin_mul_overflow(a, b, &c)) mix(9); mix(c))                                        \
  FOR_PAIRS(T, "saturate", mix(__builtin_elementwise_add_sat(a, b)); mix(__builtin_elementwise_sub_sat(a, b)))   \
  FOR_PAIRS(T, "order", mix(__builtin_elementwise_min(a, b)); mix(__builtin_elementwise_max(a, b));              \
            mix(a < b ? -1 : a > b); mix(a < 0 ? (T)-a : a))

/* For Hexagon clang does not reduce the amount of a rotation, and drops a reduction that it can see. */
#if defined(REFERENCE) && defined(__hexagon__)
#define AMOUNT(b, n) OPAQUE(b % n)
#else
#define AMOUNT(b, n) b
#endif
#define BITS(n)                                                                                                  \
  FOR_PAIRS(uint##n##_t, "count", mix(__builtin_popcountg(a)); mix(__builtin_clzg(a, n)); mix(__builtin_ctzg(a, n)); \
            if (b) mix(__builtin_clzg(b) + 100 * __builtin_ctzg(b)))                                             \
  FOR_PAIRS(uint##n##_t, "rotate", mix(__builtin_rotateleft##n(a, AMOUNT(b, n)));                                \
            mix(__builtin_rotateright##n(a, AMOUNT(b, n)));                                                      \
            mix(__builtin_rotateleft##n(a, 3)); mix((uint##n##_t)(a << 5 | b >> (n - 5))); mix(__builtin_bitreverse##n(a)))

static NOINLINE void arithmetic(void) {
  ARITHMETIC(int8_t) ARITHMETIC(uint8_t) ARITHMETIC(int16_t) ARITHMETIC(uint16_t)
  ARITHMETIC(int32_t) ARITHMETIC(uint32_t) ARITHMETIC(int64_t) ARITHMETIC(uint64_t)
  FOR_PAIRS(uint64_t, "mixed overflow", int c; mix(__builtin_mul_overflow((int)a, (unsigned)b, &c)); mix(c);
            long long d; mix(__builtin_add_overflow((int64_t)a, b, &d)); mix(d))
  FOR_PAIRS(uint64_t, "carry", unsigned long long carry; mix(__builtin_addcll(a, b, a & 1, &carry)); mix(carry);
            mix(__builtin_subcll(a, b, b & 1, &carry)); mix(carry))
}

static NOINLINE void bits(void) {
  BITS(8) BITS(16) BITS(32) BITS(64)
  FOR_PAIRS(uint64_t, "bytes", mix(__builtin_bswap16(a)); mix(__builtin_bswap32(a)); mix(__builtin_bswap64(a)))
  FOR_PAIRS(uint64_t, "others", mix(__builtin_parityll(a)); mix(__builtin_ffsll(a)); mix(__builtin_clrsbll(a)))
}

#define MEMORY(size)                                                                       \
  memcpy(buffer + 1, buffer + 300, size), memmove(buffer + 9, buffer + 4, size);           \
  memmove(buffer + 300, buffer + 303, size), mix_bytes(buffer, 600);                       \
  memset(buffer + 3, fill, size), mix_bytes(buffer, 300), memset(buffer + 5, 0, size);     \
  mix(memcmp(buffer + 3, buffer + 4, size) > 0), mix(!memcmp(buffer + 5, buffer + 6, size)), mix_bytes(buffer, 300);

static NOINLINE void memory(unsigned char *buffer, int fill) {
  for (int i = 0; i < 600; i++) buffer[i] = i * 7;
  MEMORY(0) MEMORY(1) MEMORY(3) MEMORY(7) MEMORY(8) MEMORY(15) MEMORY(16) MEMORY(33) MEMORY(100) MEMORY(257)
  MEMORY(OPAQUE(41))
  __builtin_memcpy_inline(buffer, buffer + 300, 211), __builtin_memset_inline(buffer + 250, fill, 150);
  mix_bytes(buffer, 600), report("memory");
}

static NOINLINE int hints(int *values, int n) {
  __builtin_assume(n > 0);
  values = __builtin_assume_aligned(values, 4);
  __builtin_prefetch(values), __builtin_prefetch(values + 16, 1, 0), __builtin_prefetch(values, 0, 1);
  if (__builtin_expect(n == 99, 0)) __builtin_trap();
  if (__builtin_expect_with_probability(n == 98, 1, 0.01)) __builtin_debugtrap();
  if (n == 97) __builtin_unreachable();
  if (__builtin_unpredictable(n & 1)) n += __builtin_annotation(n, "note");
  return n + __builtin_constant_p(n) + (__builtin_dynamic_object_size(values, 0) >= 4) + *__builtin_align_down(values, 4);
}

int main(void) {
  static unsigned char buffer[600];
  int values[2] = {OPAQUE(5), 6};
  arithmetic(), bits(), memory(buffer, OPAQUE(0xa5));
  SHOW(hints(OPAQUE(&values[0]), OPAQUE(3)));
}
