/* clang's matrix types, and its builtins that work lane by lane. */
// TARGETS: x86_64 mips
// CFLAGS: -fenable-matrix -ffp-contract=off
#include "check.h"

typedef float f2x3 __attribute__((matrix_type(2, 3)));
typedef float f3x2 __attribute__((matrix_type(3, 2)));
typedef int i3x3 __attribute__((matrix_type(3, 3)));
typedef float floats __attribute__((ext_vector_type(3)));

float numbers[16] = {1, 2, 3, 5, 8, 13, 21, 34, -1, -2, -4, 0.5, 0.25, 6, 7, 9};
int integers[9] = {1, -2, 3, 4, 5, -6, 7, 8, 9};

int main(void) {
  f2x3 a = __builtin_matrix_column_major_load(numbers, 2, 3, OPAQUE(4));
  f3x2 b = __builtin_matrix_transpose(a) * 2 + __builtin_matrix_column_major_load(numbers + 5, 3, 2, 3);
  __builtin_matrix_column_major_store(b * a, numbers, OPAQUE(5));
  for (unsigned i = 0; i < COUNT(numbers); i++) printf("%g ", numbers[i]);

  i3x3 c = __builtin_matrix_column_major_load(integers, 3, 3, OPAQUE(3));
  c = c * __builtin_matrix_transpose(c);
  for (int i = 0; i < 9; i++) printf("%d ", c[i / 3][i % 3]);

  floats x = {numbers[14], -numbers[15] / 2, 0.5};
  floats y = __builtin_elementwise_roundeven(x) + __builtin_elementwise_maximum(x, -x) + __builtin_elementwise_fma(x, x, x);
  printf("%g %g %g\n", y.x, y.y, __builtin_reduce_max(y));
}
