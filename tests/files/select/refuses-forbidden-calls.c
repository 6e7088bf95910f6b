// A call of a function with the `error` attribute is an error only if the optimiser has left it.
// RUN: lowr cc -O2 -c -DSIZE=4 %s
// RUN: not lowr cc -O2 -c -DSIZE=40 %s
// CHECK: error: `@overflows` must not be called: the buffer is too small
__attribute__((error("the buffer is too small"))) void overflows(void);

static void check(int size) {
  if (size > 8) overflows();
}

void use(void) { check(SIZE); }
