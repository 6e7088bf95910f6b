/* Runs each generated function on inputs rich in edge cases, and prints a checksum of what it wrote. */
#include <stdio.h>
#include <string.h>

extern void (*const cases[])(const unsigned char *in, unsigned char *out);
extern const int case_count;

static unsigned state = 1;

static unsigned next(void) {
  state = state * 1664525u + 1013904223u;
  return state >> 16;
}

int main(void) {
  static _Alignas(64) unsigned char in[256], out[4096];
  static const unsigned char edges[] = {0, 0xff, 0x80, 0x7f, 1};
  for (int index = 0; index < case_count; index++) {
    unsigned sum = 0;
    for (int round = 0; round < 60; round++) {
      for (int start = 0; start < 256; start += 64) {
        unsigned style = next() % 4, filler = edges[next() % 2];
        for (int at = 0; at < 64; at++)
          in[start + at] = style == 0 ? next() : style == 1 ? edges[next() % 5] : next() % 8 ? filler : next();
      }
      if (round % 8 == 0) memcpy(in + 64, in, 64);
      memset(out, 0, sizeof out);
      cases[index](in, out);
      for (unsigned at = 0; at < sizeof out; at++) sum = sum * 31 + out[at];
    }
    printf("case%d %x\n", index, sum);
  }
  return 0;
}
