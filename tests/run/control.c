/* Switches of every density, computed gotos, irreducible loops, and branches over long distances. */
#include "check.h"

static NOINLINE void dense(int n) {
  switch (n) {
    case -2: mix(10); break;
    case -1: mix(11); /* falls through */
    case 0: mix(12), mix(n); break;
    case 1: case 3: mix(13), mix(1); break;
    case 2: return;
    case 5: mix(digest >> 3); break;
    case 6 ... 9: mix(n * n); break;
    default: mix(99);
  }
  mix(7);
}

static NOINLINE void sparse(int64_t n) {
  switch (n) {
    case INT64_MIN: mix(1); break;
    case -100: mix(n * 3); break;
    case 0: case 1: mix(n + 5); break;
    case 2: mix(4), mix(4); break;
    case 3: mix(digest + 1); break;
    case 7: mix(digest * 3); break;
    case 0x7fff: mix(~n); break;
    case 0xffffffff: mix(n >> 4); break;
    case 0x123456789abcdef0: mix(8), mix(n); break;
    case INT64_MAX: mix(9); break;
  }
}

static NOINLINE void characters(unsigned char c) {
  switch (c) {
    case ' ': case '\t': case '\n': case '\r': mix(1); break;
    case '(': case ')': case ',': mix(c); break;
    case 128 ... 131: case 255: mix(2), mix(c); break;
  }
}

/* Becomes a table of strings: `llvm.load.relative` in position-independent code. */
static NOINLINE const char *name(unsigned n) {
  switch (n) {
    case 0: return "zero";
    case 1: return "one";
    case 2: return "two";
    case 3: return "three";
    case 4: return "four";
    default: return "many";
  }
}

static NOINLINE long interpret(const unsigned char *code, long counter) {
  static void *const handlers[] = {&&add, &&twice, &&loop, &&stop};
  long total = 0;
  goto *handlers[*code++];
add: total += counter; goto *handlers[*code++];
twice: total = total * 2 % 10007; goto *handlers[*code++];
loop: if (--counter) code -= 3; goto *handlers[*code++];
stop: return total;
}

static NOINLINE int by_label_difference(int n) {
  static const int offsets[] = {&&first - &&first, &&second - &&first, &&third - &&first};
  void *volatile after = n & 4 ? &&third : &&done;
  goto *(&&first + offsets[n % 3]);
first: n += 10;
second: n *= 3; goto *after;
third: n -= 100;
done: return n;
}

static NOINLINE void duff(char *to, const char *from, int count) {
  int rounds = (count + 3) / 4;
  switch (count % 4) {
    case 0: do { *to++ = *from++;
    case 3: *to++ = *from++;
    case 2: *to++ = *from++;
    case 1: *to++ = *from++; } while (--rounds);
  }
}

static NOINLINE unsigned irreducible(unsigned a, unsigned b, int n) {
  if (n & 1) goto second;
first: { unsigned old = a; a = b, b = old + 1; }
second: a = a * 5 + b;
  if (--n > 0) goto first;
  return a ^ b;
}

#define TEN(x) x x x x x x x x x x

static NOINLINE void far(int n) {
  while (n--) if (n & 1) { TEN(TEN(mix(n);)) } else if (n & 2) { TEN(mix(1);) }
}

int main(void) {
  for (int n = -4; n < 12; n++) dense(n);
  report("dense");
  FOR_PAIRS(int64_t, "sparse", sparse(a + (j & 1)))
  for (int c = 0; c < 256; c++) characters(c), mix(0);
  report("characters");
  for (int n = 0; n < 7; n++) printf("%s %d\n", name(OPAQUE(n)), by_label_difference(n));
  SHOW(interpret((const unsigned char[]){0, 1, 2, 3}, OPAQUE(50)));
  for (int count = 1; count < 7; count++) {
    char to[8] = "";
    duff(to, "abcdefg", count), printf("%s %u\n", to, irreducible(1, 2, count));
  }
  far(OPAQUE(5)), report("far");
}
