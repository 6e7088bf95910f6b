/* Structures by value, variadic functions, calls through pointers, and tail calls. */
#include "check.h"
#include <stdarg.h>
#include <stdlib.h>

/* clang, which builds the reference, cannot do it for MIPS. */
#ifdef __mips__
#define MUSTTAIL
#define DEPTH 3001
#else
#define DEPTH 3000001
#define MUSTTAIL __attribute__((musttail))
#endif

struct mixed { double real; int whole; };
struct large { long values[40]; char tag; };
struct odd { char bytes[7]; };
union either { float real; int whole; };

NOINLINE struct mixed twice(struct mixed m) { return (struct mixed){m.real * 2, m.whole * 2}; }
NOINLINE struct odd flip(struct odd o) { return (struct odd){{o.bytes[6], o.bytes[3], [6] = o.bytes[0]}}; }
NOINLINE union either negate(union either e) { return (union either){.real = -e.real}; }

/* The callee's changes must stay in its own copy. */
NOINLINE struct large bump(int before, struct large l, int after) {
  for (int i = 0; i < 40; i++) l.values[i] += before * i + after;
  return l;
}

NOINLINE struct large forward(struct large l) { return bump(1, l, 2); }

NOINLINE double walk(const char *kinds, va_list arguments) {
  double total = 0;
  for (; *kinds; kinds++, total *= 2) switch (*kinds) {
    case 'i': total += va_arg(arguments, int); break;
    case 'l': total += va_arg(arguments, long long); break;
    case 'd': total += va_arg(arguments, double); break;
    case 'm': total += va_arg(arguments, struct mixed).real; break;
    case 'L': total += va_arg(arguments, struct large).values[39]; break;
  }
  return total;
}

NOINLINE double walk_twice(double first, const char *kinds, ...) {
  va_list arguments, again;
  va_start(arguments, kinds), va_copy(again, arguments);
  first += walk(kinds, arguments), first += walk(kinds, again);
  va_end(again), va_end(arguments);
  return first;
}

NOINLINE void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format), vprintf(format, arguments), va_end(arguments);
}

/* Internal, so the optimiser makes it `fastcc`. Its arguments rotate through registers and the stack. */
static NOINLINE long rotate(int n, long a, long b, long c, long d, long e, long f, long g, long h, double x, float y) {
  return n ? rotate(n - 1, b, c, d, e, f, g, h, a + 1, y, x) * 3 % 1000003 : a - b + c * d - e + f * g - h + (long)(x - y);
}

/* Deep enough to overflow the stack unless the calls are jumps. */
NOINLINE int is_odd(unsigned n, int steps);
NOINLINE int is_even(unsigned n, int steps) { if (!n) return steps; MUSTTAIL return is_odd(n - 1, steps + 1); }
NOINLINE int is_odd(unsigned n, int steps) { if (!n) return -steps; MUSTTAIL return is_even(n - 1, steps + 2); }

NOINLINE int swapped(int (*callee)(unsigned, int), int a, unsigned b) { return callee(b, a); }
NOINLINE signed char narrow(signed char a, unsigned short b, _Bool c) { return a * b + c; }
static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

int main(void) {
  struct large l = {{[0] = 5, [39] = OPAQUE(7)}, 'x'}, bumped = forward(bump(3, l, 4));
  struct mixed m = twice((struct mixed){OPAQUE(1.25), -3});
  struct odd o = flip((struct odd){{1, 2, 3, OPAQUE(4), 5, 6, 7}});
  SHOW(l.values[39]), SHOW(bumped.values[39]), SHOW(bumped.tag), SHOW(m.whole), SHOW(o.bytes[1] + o.bytes[6]);
  SHOW(negate((union either){.real = OPAQUE(2.0f)}).whole);
  say("%g %g\n", walk_twice(0.5, "idlmL", 1, 2.5, 3LL << 33, m, l), walk_twice(1, ""));
  say("%g\n", walk_twice(0, "ddddddddddiiiiiiim", 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 1, 2, 3, 4, 5, 6, 7, m));
  SHOW(rotate(OPAQUE(21), 1, 2, 3, 4, 5, 6, 7, 8, 9.5, 20.5f));
  SHOW(is_even(OPAQUE(DEPTH), 0)), SHOW(swapped(OPAQUE(&is_odd), 5, 8)), SHOW(narrow(OPAQUE(-3), 65000, 1));
  int numbers[] = {3, 9, -1, 4};
  qsort(numbers, COUNT(numbers), sizeof *numbers, descending);
  SHOW(numbers[0]), SHOW(numbers[3]), SHOW(div(OPAQUE(17), 5).rem);
}
