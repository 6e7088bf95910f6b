/* Arithmetic, comparisons and conversions of the standard integer types, with variable and constant operands. */
// CFLAGS: -fwrapv
#include "check.h"

#define BY_CONSTANT(T, c) mix((T)(a / (T)c)); mix((T)(a % (T)c)); mix((T)(b * (T)c)); mix(a < (T)c); mix(b & (T)c)

#define TEST(T)                                                                                                   \
  static NOINLINE void test_##T(void) {                                                                           \
    enum { BITS = sizeof(T) * 8 };                                                                                \
    FOR_PAIRS(T, "ring", mix((T)(a + b)); mix((T)(a - b)); mix((T)(a * b)); mix((T)-a); mix((T)(a * 8 + b + 5)))  \
    FOR_PAIRS(T, "logic", mix(a & b); mix(a | b); mix(a ^ b); mix((T)~a); mix((T)(a & ~b)); mix(!a))              \
    FOR_PAIRS(T, "divide", if (b && b != (T)-1) { mix((T)(a / b)); mix((T)(a % b)); })                            \
    FOR_PAIRS(T, "shift", int n = b & (BITS - 1); mix((T)(a << n)); mix(a >> n); mix(a >> (BITS - 1)); mix(a >> n & 1)) \
    FOR_PAIRS(T, "compare", mix(a < b); mix(a <= b); mix(a == b); mix(a != b); mix(a >= b); mix(-(a > b)))        \
    FOR_PAIRS(T, "branch", if (a < b) mix(1); if (a & b) mix(2); if (a > 5 && b <= 100) mix(3); if (!a || b < 0) mix(4)) \
    FOR_PAIRS(T, "select", mix(a < b ? a : b); mix(a > b ? 3 : -4); mix(a ? b : 0); mix((a > b) - (a < b)))       \
    FOR_PAIRS(T, "convert", mix((int8_t)a); mix((uint16_t)a); mix((int32_t)a + (int64_t)b); mix((uint32_t)b))     \
    FOR_PAIRS(T, "small constants", BY_CONSTANT(T, 2); BY_CONSTANT(T, 3); BY_CONSTANT(T, 7); BY_CONSTANT(T, 10))  \
    FOR_PAIRS(T, "other constants", BY_CONSTANT(T, 64); BY_CONSTANT(T, -8); BY_CONSTANT(T, -7); BY_CONSTANT(T, 641); \
              BY_CONSTANT(T, 0x80000001); BY_CONSTANT(T, 0x123456789abcd))                                        \
  }

TEST(int8_t) TEST(uint8_t) TEST(int16_t) TEST(uint16_t) TEST(int32_t) TEST(uint32_t) TEST(int64_t) TEST(uint64_t)

struct fields { int a : 3; unsigned b : 11; long long c : 33; _Bool d : 1; unsigned long long e : 47; } __attribute__((packed));

static NOINLINE void update(struct fields *fields, int64_t value) {
  fields->a += value, fields->b ^= value, fields->c -= value, fields->d = value & 2, fields->e += value;
}

int main(void) {
  test_int8_t(), test_uint8_t(), test_int16_t(), test_uint16_t();
  test_int32_t(), test_uint32_t(), test_int64_t(), test_uint64_t();
  struct fields fields = {0};
  FOR_PAIRS(int64_t, "bit-fields", update(&fields, a ^ b); mix(fields.a); mix(fields.b + fields.c); mix(fields.d + fields.e))
}
