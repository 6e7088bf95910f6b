/* Dynamic, over-aligned and large frames, objects that share a slot, register pressure, and setjmp. */
#include "check.h"
#include <alloca.h>
#include <setjmp.h>

static NOINLINE void fill(void *object, size_t size, size_t alignment) {
  mix((uintptr_t)OPAQUE(object) % alignment);
  for (size_t i = 0; i < size; i++) ((unsigned char *)object)[i] = i + size;
}

NOINLINE long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) { return a + b + c + d + e + f + g * h - i; }

/* Each round gives its array back; otherwise the stack would overflow. */
static NOINLINE void arrays_in_a_loop(int n) {
  for (int round = 0; round < 2000; round++) {
    int array[n + round % 3];
    fill(array, 16, _Alignof(int)), array[n - 1] = round, mix(OPAQUE(&array[0])[n - 1]);
  }
}

static NOINLINE void allocas(int n) {
  char *blocks[5];
  for (int i = 0; i < 5; i++) fill(blocks[i] = alloca(n + i), n + i, 8), mix(many(1, 2, 3, 4, 5, 6, 7, i, n));
  for (int i = 0; i < 5; i++) mix_bytes(blocks[i], n + i);
}

/* Needs three bases: for the stack arguments, the aligned object and the outgoing arguments. */
NOINLINE void aligned_and_dynamic(int n, long b, long c, long d, long e, long f, long g, long h, long i) {
  _Alignas(128) char fixed[40];
  _Alignas(64) char variable[n];
  fill(fixed, 40, 128), fill(variable, n, 64), mix(many(i, h, g, f, e, d, c, b, n));
  mix_bytes(fixed, 40), mix_bytes(variable, n), mix(g + h + i);
}

static NOINLINE void large(int n) {
  _Alignas(4096) char page[10];
  char big[200000];
  fill(page, 10, 4096), fill(big, sizeof big, 1), mix(big[n] + big[199999] + page[9]);
}

NOINLINE int leaf(int n) {
  volatile int small[20], beyond_red_zone[50];
  for (int i = 0; i < 50; i++) small[i % 20] = i, beyond_red_zone[i] = i * n;
  return small[n] + beyond_red_zone[n];
}

static NOINLINE void scopes(int n) {
  char outer[30];
  fill(outer, 30, 1);
  for (int i = 0; i < n; i++) {
    if (i & 1) { char odd[50]; fill(odd, 50, 1), mix_bytes(odd, 50); }
    else { long even[9]; fill(even, sizeof even, _Alignof(long)), mix_bytes(even, sizeof even); }
  }
  mix_bytes(outer, 30);
}

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19)
#define DECLARE(k) uint64_t w##k = edges[k]; double d##k = (uint8_t)w##k;
#define STEP(k) last = w##k += last >> 3 ^ k, d##k += (uint8_t)last;
#define USE(k) mix(w##k), mix_double(d##k);

static NOINLINE void pressure(int n) {
  uint64_t last = n;
  EACH(DECLARE)
  while (n--) { EACH(STEP) if (n % 4 == 0) mix(last); }
  EACH(USE)
}

static jmp_buf landing;

static NOINLINE void dive(int depth, int code) {
  if (!depth) longjmp(landing, code);
  pressure(1), dive(depth - 1, code), mix(depth);
}

/* The values from before `setjmp` must survive in slots that nothing after it reuses. */
static NOINLINE void jumps(void) {
  volatile int count = 0;
  EACH(DECLARE)
  if (setjmp(landing) == 3) { EACH(USE) return; }
  count++;
  { uint64_t last = count; EACH(DECLARE) EACH(STEP) mix(last); EACH(USE) }
  dive(3, count);
}

int main(void) {
  arrays_in_a_loop(OPAQUE(5000)), report("arrays");
  allocas(OPAQUE(13)), report("allocas");
  aligned_and_dynamic(OPAQUE(33), 2, 3, 4, 5, 6, 7, 8, 9), report("aligned");
  large(OPAQUE(70000)), mix(leaf(OPAQUE(7))), report("large");
  scopes(OPAQUE(4)), report("scopes");
  pressure(OPAQUE(10)), report("pressure");
  jumps(), report("jumps");
}
