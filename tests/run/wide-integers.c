/* Integers that are wider than a register, or of an odd width. */
// TARGETS: x86_64 riscv64
// CFLAGS: -fwrapv -std=gnu23
#include "check.h"

#define MIX(x) ({ auto value = (x); for (int at = 0; at < BITS; at += 32) mix((uint32_t)(value >> at)); })

#define TEST(name, T, width)                                                                                     \
  static NOINLINE T name##_from(uint64_t low, uint64_t high) {                                                   \
    return width > 64 ? (T)(int64_t)low ^ (T)high << (width > 64 ? width - 64 : 0) : (T)low;                     \
  }                                                                                                              \
  static T name##_stored;                                                                                        \
  static NOINLINE void name(void) {                                                                              \
    enum { BITS = width };                                                                                       \
    FOR_PAIRS(uint64_t, #name " ring", T x = name##_from(a, b), y = name##_from(b, a >> 3);                      \
              MIX(x + y); MIX(x - y); MIX(x * y); MIX(-x); MIX(x & y); MIX(x | ~y); MIX(name##_stored ^= x))     \
    FOR_PAIRS(uint64_t, #name " divide", T x = name##_from(a, b), y = name##_from(b, a & 1);                     \
              if (y && y != (T)-1) { MIX(x / y); MIX(x % y); } MIX(x / (T)10); MIX(x % (T)8))                    \
    FOR_PAIRS(uint64_t, #name " shift", T x = name##_from(a, b); int n = (b + i) % BITS;                         \
              MIX(x << n); MIX(x >> n); MIX(x << 1); MIX(x >> (BITS - 1)); MIX(x >> BITS / 2))                   \
    FOR_PAIRS(uint64_t, #name " compare", T x = name##_from(a, b), y = name##_from(b, b);                        \
              mix(x < y); mix(x >= y); mix(x == y); MIX(x > y ? x : y); if (x <= (T)3) mix(1))                   \
    FOR_PAIRS(uint64_t, #name " convert", T x = name##_from(a, b);                                               \
              mix(x); mix_double(x); mix_double((float)(x >> BITS / 2)); MIX((T)((a & 15) * 0.75)))              \
  }

TEST(s7, _BitInt(7), 7)
TEST(u17, unsigned _BitInt(17), 17)
TEST(s33, _BitInt(33), 33)
TEST(u65, unsigned _BitInt(65), 65)
TEST(s100, _BitInt(100), 100)
TEST(s128, _BitInt(128), 128)
TEST(u128, unsigned _BitInt(128), 128)
#if __BITINT_MAXWIDTH__ >= 256
TEST(s200, _BitInt(200), 200)
TEST(u256, unsigned _BitInt(256), 256)
#endif

int main(void) {
  s7(), u17(), s33(), u65(), s100(), s128(), u128();
#if __BITINT_MAXWIDTH__ >= 256
  s200(), u256();
#endif
#ifdef __SIZEOF_INT128__
  FOR_PAIRS(uint64_t, "high half", mix((unsigned __int128)a * b >> 64); mix((__int128)(int64_t)a * (int64_t)b >> 64))
  FOR_PAIRS(uint64_t, "128-bit overflow", __int128 x = s128_from(a, b), y = s128_from(b, a & 1), z;
            mix(__builtin_add_overflow(x, y, &z)); mix(z); mix(__builtin_mul_overflow(x, y, &z)); mix(z >> 64))
  FOR_PAIRS(uint64_t, "128-bit counts", unsigned __int128 x = u128_from(a, b);
            mix(__builtin_popcountg(x)); mix(__builtin_clzg(x, 128)); mix(__builtin_ctzg(x, 128)))
#endif
}
