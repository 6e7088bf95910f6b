/* What collectors and profilers ask about the stack. */
// CFLAGS: -fno-omit-frame-pointer -fno-optimize-sibling-calls
// TARGETS: x86_64 riscv64
#include "check.h"

static void *frames[3], *returns[3];

#define ENTER(level) (frames[level] = __builtin_frame_address(0), returns[level] = __builtin_return_address(0))

NOINLINE void inner(void) {
  SHOW(__builtin_frame_address(1) == frames[1]), SHOW(__builtin_frame_address(2) == frames[2]);
  SHOW(__builtin_return_address(1) == returns[1]), SHOW(__builtin_return_address(2) == returns[2]);
  SHOW((char *)__builtin_dwarf_cfa() - (char *)__builtin_frame_address(0));
}

NOINLINE void middle(int n) {
  char array[n];
  ENTER(1), memset(array, 1, n), inner(), mix_bytes(array, n);
}

NOINLINE void outer(void) { ENTER(2), middle(OPAQUE(40)); }

NOINLINE int is_on_stack(const volatile uint64_t *top, uint64_t complement) {
  for (const volatile uint64_t *word = __builtin_dwarf_cfa(); word < top; word++)
    if (~*word == complement) return 1;
  return 0;
}

NOINLINE int scan(void *top, uint64_t complement) {
  __builtin_unwind_init();
  return is_on_stack(top, complement);
}

/* The root lives across the call, so it is in this frame or in a preserved register. */
NOINLINE void collect(void) {
  uint64_t root = edges[18];
  int is_found = scan(__builtin_dwarf_cfa(), 0xedcba9876543210f);
  mix(root), SHOW(is_found);
}

int main(void) { outer(), collect(), report("digest"); }
