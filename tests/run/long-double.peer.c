#include <complex.h>
#include <stdarg.h>

typedef long double real;
typedef long double complex complex_real;
struct boxed { real value; };

real peer_mixed(int a, real b, double c, real d, long e, ...) {
  va_list rest;
  va_start(rest, e);
  real last = va_arg(rest, real);
  va_end(rest);
  return (a * b + c) - (d + e) / last;
}

complex_real peer_swap(complex_real z) { return __builtin_complex(cimagl(z), creall(z)); }
struct boxed peer_halve(struct boxed boxed) { return (struct boxed){boxed.value / 2}; }

real peer_calls(real (*back)(real, float, real), complex_real (*pair)(real, real)) {
  complex_real z = pair(0.1L, 7);
  return back(creall(z), 0.25f, cimagl(z));
}
