#include <math.h>
#include <stdint.h>

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif
typedef _Float16 half;
typedef half halves __attribute__((vector_size(8)));

half peer_halves(half a, __bf16 b, float c, half d, half e, half f, half g, half h, half i, __bf16 j) {
  return (float)a - (float)b * c + (float)d * e - (float)f * g + (float)h * i + (float)j;
}

quad peer_quads(quad a, int b, quad c, quad d, quad e, quad f, quad g, quad h, quad i, double j, quad k) {
  return a - b * c + d * e - f * g + h * i + j * k;
}

halves peer_lanes(int n, halves lanes) { return lanes + (half)n; }

/* Conversions that clang's code calls and the system's library lacks, written for plainness. */

static uint16_t encode(double a, int fraction, int bias) {
  int infinity = (2 * bias + 1) << fraction, sign = signbit(a) ? 0x8000 : 0;
  if (a != a) return 0x7fff;
  if (a == 0 || isinf(a)) return sign | (a == 0 ? 0 : infinity);
  int exponent = ilogb(a) < 1 - bias ? 1 - bias : ilogb(a);
  int bits = ((exponent + bias - 1) << fraction) + (int)rint(ldexp(fabs(a), fraction - exponent));
  return sign | (bits < infinity ? bits : infinity);
}

union bits { uint16_t bits; half half; __bf16 brain; };

__bf16 __truncdfbf2(double a) { return (union bits){encode(a, 7, 127)}.brain; }
__bf16 __truncsfbf2(float a) { return __truncdfbf2(a); }

#ifndef __x86_64__
half __truncdfhf2(double a) { return (union bits){encode(a, 10, 15)}.half; }
half __truncsfhf2(float a) { return __truncdfhf2(a); }

float __extendhfsf2(half a) {
  int bits = (union bits){.half = a}.bits, exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 31 ? fraction ? NAN : INFINITY : ldexp(fraction + (exponent ? 1024 : 0), exponent + !exponent - 25);
  return bits >> 15 ? -size : size;
}
#endif
