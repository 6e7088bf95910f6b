// Multiplies two 16 by 16 matrices, a tile at a time through local memory.
// LAUNCH: 2,2 8,8
#include "device.h"

KERNEL(matrix_product) {
    local float left[8][8], right[8][8];
    uint x = ITEM_X, y = ITEM_Y, column = GROUP_X * 8 + x, row = GROUP_Y * 8 + y, size = n - 21;
    float sum = 0;
    for (uint tile = 0; tile < size; tile += 8) {
        left[y][x] = to_float(in[row * size + tile + x]);
        right[y][x] = to_float(in[256 + (tile + y) * size + column]);
        BARRIER();
        for (int k = 0; k < 8; k++) sum = __builtin_fmaf(left[y][k], right[k][x], sum);
        BARRIER();
    }
    out[row * size + column] = as_uint(sum);
}
