/* The C library's unwinder walks through every kind of frame, from the unwind tables alone. */
#include "check.h"
#include <execinfo.h>

static void *expected[8];
static int depth;

#define ENTER expected[depth++] = __builtin_extract_return_addr(__builtin_return_address(0))

NOINLINE void innermost(void) {
  ENTER;
  void *found[16];
  int count = backtrace(found, 16);
  for (int i = 0; i < depth; i++) printf("frame %d: %s\n", i, i + 1 < count && found[i + 1] == expected[depth - 1 - i] ? "found" : "lost");
}

NOINLINE void stack_arguments(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  ENTER, innermost(), mix(a + b + c + d + e + f + g + h + i);
}

NOINLINE void saves_registers(void) {
  long a = edges[1], b = edges[2], c = edges[3], d = edges[4], e = edges[5], f = edges[6];
  ENTER, stack_arguments(a, b, c, d, e, f, 7, 8, 9), mix(a), mix(b), mix(c), mix(d), mix(e), mix(f);
}

NOINLINE void dynamic(int n) {
  char array[n];
  ENTER, memset(array, 1, n), saves_registers(), mix_bytes(array, n);
}

NOINLINE void realigned(void) {
  _Alignas(64) char array[100] = "";
  ENTER, dynamic(OPAQUE(50)), mix_bytes(array, 100);
}

/* The call is unlikely, so it is placed after an epilogue. */
NOINLINE int returns_early(int n) {
  if (n == 0) return 1;
  ENTER, mix(n);
  if (__builtin_expect(n == 2, 0)) realigned(), mix(n);
  return n + 1;
}

NOINLINE int frame_is_near_locals(void) {
  char local;
  intptr_t distance = (intptr_t)__builtin_frame_address(0) - (intptr_t)OPAQUE(&local);
  return -256 < distance && distance < 256;
}

int main(void) {
  SHOW(returns_early(OPAQUE(2))), SHOW(frame_is_near_locals()), report("digest");
}
