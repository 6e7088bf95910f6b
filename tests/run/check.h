/* Shared by the execution tests. They print results, and the harness compares the text with that of clang's build. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The same value, but the optimiser cannot know it. */
#define OPAQUE(x) ({ volatile __typeof__(x) hidden = (x); hidden; })

#define SHOW(x) printf("%s = %lld\n", #x, (long long)(x))

static uint64_t digest;

/* Adds a result to the digest, for tests with too many results to print. */
static NOINLINE void mix(uint64_t value) {
  digest = (digest ^ value) * 0x9e3779b97f4a7c15u;
  digest ^= digest >> 29;
}

static NOINLINE void mix_bytes(const void *start, size_t size) {
  for (size_t i = 0; i < size; i++) mix(((const unsigned char *)start)[i]);
}

/* The sign and payload of a NaN are not specified. */
static NOINLINE void mix_double(double value) {
  if (value != value) mix(1); else mix_bytes(&value, sizeof value);
}

static NOINLINE void report(const char *name) {
  printf("%s %016llx\n", name, (unsigned long long)digest);
  digest = 0;
}

/* Values around the boundaries of every width. */
static volatile uint64_t edges[] = {
    0, 1, 2, 3, 7, 31, 100, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x12345678, 0x7fffffff, 0x80000000, 0xffffffff,
    0x100000000, 0x123456789abcdef0, 0x7fffffffffffffff, 0x8000000000000000, 0xfedcba9876543211, -100, -2, -1,
};

/* Reports the digest of the statements over all pairs `a` and `b` of edge values of type `T`. */
#define FOR_PAIRS(T, name, ...)                     \
  for (unsigned i = 0; i < COUNT(edges); i++)       \
    for (unsigned j = 0; j < COUNT(edges); j++) {   \
      T a = (T)edges[i], b = (T)edges[j];           \
      __VA_ARGS__;                                  \
    }                                               \
  report(#T " " name);
