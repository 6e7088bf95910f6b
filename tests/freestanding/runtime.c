/* Stands in for the C library and the compiler's support routines on RV32 and Hexagon, for which Debian has neither. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { WRITE = 64, EXIT = 94 };

#ifdef __hexagon__
#define __divdi3 __hexagon_divdi3
#define __udivdi3 __hexagon_udivdi3
#define __moddi3 __hexagon_moddi3
#define __umoddi3 __hexagon_umoddi3

static void system_call(long number, long first, const void *second, long third) {
  register long r6 __asm__("r6") = number, r0 __asm__("r0") = first, r2 __asm__("r2") = third;
  register const void *r1 __asm__("r1") = second;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
}
#else
static void system_call(long number, long first, const void *second, long third) {
  register long a7 __asm__("a7") = number, a0 __asm__("a0") = first, a2 __asm__("a2") = third;
  register const void *a1 __asm__("a1") = second;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}
#endif

static char output[4096];
static long filled;

static void flush(void) {
  system_call(WRITE, 1, output, filled);
  filled = 0;
}

int main(void);

void _start(void) {
  int status = main();
  flush();
  system_call(EXIT, status, 0, 0);
}

int putchar(int character) {
  if (filled == sizeof output) flush();
  return output[filled++] = character;
}

int puts(const char *text) { return printf("%s\n", text); }

static void put_number(uint64_t number, unsigned base, int width, char ten) {
  if (number >= base || width > 1) put_number(number / base, base, width - 1, ten);
  unsigned digit = number % base;
  putchar(digit < 10 ? '0' + digit : ten + digit - 10);
}

int printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  for (; *format; format++) {
    if (*format != '%' || *++format == '%') {
      putchar(*format);
      continue;
    }
    int width = 0, longs = 0;
    for (; *format >= '0' && *format <= '9'; format++) width = 10 * width + *format - '0';
    for (; *format == 'l' || *format == 'z'; format++) longs++;
    int64_t value = longs > 1 ? va_arg(arguments, int64_t) : va_arg(arguments, int32_t);
    uint64_t bits = longs > 1 ? value : (uint32_t)value;
    switch (*format) {
    case 'c': putchar(value); break;
    case 's': for (const char *text = (const char *)(uintptr_t)value; *text; text++) putchar(*text); break;
    case 'd': value < 0 ? putchar('-'), put_number(-(uint64_t)value, 10, width, 0) : put_number(bits, 10, width, 0); break;
    case 'u': put_number(bits, 10, width, 0); break;
    case 'x': put_number(bits, 16, width, 'a'); break;
    case 'X': put_number(bits, 16, width, 'A'); break;
    default: __builtin_trap();
    }
  }
  va_end(arguments);
  return 0;
}

void *memmove(void *to, const void *from, size_t size) {
  for (size_t i = 0; i < size; i++) {
    size_t at = to < from ? i : size - 1 - i;
    ((char *)to)[at] = ((const char *)from)[at];
  }
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int byte, size_t size) {
  while (size--) ((char *)to)[size] = byte;
  return to;
}

int memcmp(const void *a, const void *b, size_t size) {
  const unsigned char *left = a, *right = b;
  for (size_t i = 0; i < size; i++)
    if (left[i] != right[i]) return left[i] - right[i];
  return 0;
}

size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

int bcmp(const void *a, const void *b, size_t size) { return memcmp(a, b, size); }
int strcmp(const char *a, const char *b) { return memcmp(a, b, strlen(a) + 1); }

uint64_t __udivdi3(uint64_t dividend, uint64_t divisor) {
  uint64_t quotient = 0;
  for (int bit = 63; bit >= 0; bit--)
    if (dividend >> bit >= divisor) dividend -= divisor << bit, quotient |= 1ull << bit;
  return quotient;
}

static uint64_t magnitude(int64_t number) { return number < 0 ? -(uint64_t)number : number; }

int64_t __divdi3(int64_t a, int64_t b) {
  uint64_t quotient = __udivdi3(magnitude(a), magnitude(b));
  return (a < 0) != (b < 0) ? -quotient : quotient;
}

uint64_t __umoddi3(uint64_t a, uint64_t b) { return a - __udivdi3(a, b) * b; }
int64_t __moddi3(int64_t a, int64_t b) { return a - (uint64_t)__divdi3(a, b) * b; }

#ifdef __hexagon__
int32_t __hexagon_divsi3(int32_t a, int32_t b) { return __divdi3(a, b); }
int32_t __hexagon_modsi3(int32_t a, int32_t b) { return __moddi3(a, b); }
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) { return __udivdi3(a, b); }
uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) { return __umoddi3(a, b); }
void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t size) {
  return memmove(to, from, size);
}

/* clang divides floats in line. */
float __hexagon_divsf3(float a, float b) { return a / b; }

/* The digits of a finite number that is not zero, with the highest at bit 52. */
static uint64_t significand(uint64_t bits, int *exponent) {
  uint64_t digits = bits & 0xfffffffffffff;
  *exponent = bits >> 52 & 0x7ff;
  if (*exponent) return digits | 1ull << 52;
  for (*exponent = 1; !(digits >> 52); --*exponent) digits <<= 1;
  return digits;
}

double __hexagon_divdf3(double a, double b) {
  union { double real; uint64_t bits; } x = {a}, y = {b};
  if (a == 0 || b == 0 || a - a != 0 || b - b != 0)
    return a * (b == 0 ? __builtin_copysign(__builtin_inf(), b) : b - b == 0 || b != b ? b : __builtin_copysign(0, b));
  int above, below;
  uint64_t rest = significand(x.bits, &above), divisor = significand(y.bits, &below), digits = 0;
  int exponent = above - below + 1023;
  if (rest < divisor) rest <<= 1, exponent--;
  /* 53 digits and one to round by; a subnormal result has fewer. */
  for (int left = exponent < 1 ? 53 + exponent : 54; left > 0; left--, rest <<= 1) {
    digits = digits << 1 | (rest >= divisor);
    if (rest >= divisor) rest -= divisor;
  }
  digits = (digits + (rest != 0 || (digits & 2))) >> 1;
  digits = exponent >= 0x7ff ? 0x7ffull << 52 : digits + ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << 52);
  x.bits = digits | (x.bits ^ y.bits) >> 63 << 63;
  return x.real;
}
double __hexagon_muldf3(double a, double b) { return a * b; }
#else
/* The emulator has floating-point instructions, whatever the program under test was told. */
#define HARD __attribute__((target("arch=+d")))
#define FLOAT_ROUTINES(T, MODE)                                                 \
  HARD T __add##MODE##3(T a, T b) { return a + b; }                             \
  HARD T __sub##MODE##3(T a, T b) { return a - b; }                             \
  HARD T __mul##MODE##3(T a, T b) { return a * b; }                             \
  HARD T __div##MODE##3(T a, T b) { return a / b; }                             \
  HARD int __eq##MODE##2(T a, T b) { return a != b; }                           \
  HARD int __ne##MODE##2(T a, T b) { return a != b; }                           \
  HARD int __lt##MODE##2(T a, T b) { return a < b ? -1 : a != b; }              \
  HARD int __le##MODE##2(T a, T b) { return a < b ? -1 : a != b; }              \
  HARD int __gt##MODE##2(T a, T b) { return a > b ? 1 : -(a != b); }            \
  HARD int __ge##MODE##2(T a, T b) { return a > b ? 1 : -(a != b); }            \
  HARD int __unord##MODE##2(T a, T b) { return a != a || b != b; }              \
  HARD T __floatsi##MODE(int a) { return a; }                                   \
  HARD T __floatunsi##MODE(unsigned a) { return a; }                            \
  HARD int __fix##MODE##si(T a) { return a; }                                   \
  HARD unsigned __fixuns##MODE##si(T a) { return a; }

FLOAT_ROUTINES(float, sf)
FLOAT_ROUTINES(double, df)
HARD double __extendsfdf2(float a) { return a; }
HARD float __truncdfsf2(double a) { return a; }
#endif
