/* Each side of the test has these functions, and calls the other's. */
#include "check.h"

#define MS __attribute__((ms_abi, noinline))
typedef float floats __attribute__((vector_size(16)));
struct three { char bytes[3]; };
struct large { long words[5]; };

MS double OTHER(mixed)(char, float, long, double, float, short, double);
MS double OWN(mixed)(char a, float b, long c, double d, float e, short f, double g) {
  printf("%d %g %ld %g %g %d %g\n", a, b, c, d, e, f, g);
  return b + g;
}

MS struct large OTHER(indirect)(struct three, double, struct large, floats, __int128, long double);
MS struct large OWN(indirect)(struct three a, double b, struct large c, floats d, __int128 e, long double f) {
  return (struct large){{a.bytes[2], b + f, c.words[4], d[3], e >> 64}};
}

MS floats OTHER(variadic)(float, int, ...);
MS floats OWN(variadic)(float scale, int pairs, ...) {
  __builtin_ms_va_list rest;
  __builtin_ms_va_start(rest, pairs);
  while (pairs--) printf("%g ", scale * __builtin_va_arg(rest, double)), printf("%ld\n", __builtin_va_arg(rest, long));
  __builtin_ms_va_end(rest);
  return (floats){1, 2, 3, scale};
}

/* Its values stay in the registers that only this convention preserves, and its last call is in tail position. */
MS double OWN(keeps)(MS double (*volatile *last)(char, float, long, double, float, short, double)) {
  long a = edges[3], b = edges[4], c = edges[5], d = edges[6], e = edges[7], f = edges[8], g = edges[9], h = edges[10];
  double x = OPAQUE(1.5), y = OPAQUE(2.5), z = OTHER(mixed)(1, x, 2, y, x, 3, y);
  return (*last)(a * z, x, ((((b * z + c) * z + d) * z + e) * z + f) * z + g, y, x, h, z);
}

void OWN(calls)(void) {
  MS double (*volatile last)(char, float, long, double, float, short, double) = OTHER(mixed);
  printf("%g\n", OWN(keeps)(&last));
  struct large result = OTHER(indirect)((struct three){{1, 2, 3}}, 4, (struct large){{5, 6, 7, 8, 9}},
                                        (floats){10, 11, 12, 13}, (__int128)14 << 64, 15);
  mix_bytes(&result, sizeof result), report("indirect");
  printf("%g\n", OTHER(variadic)(2, 3, 0.5, 1L, 1.5, 2L, 2.5, 3L)[3]);
}
