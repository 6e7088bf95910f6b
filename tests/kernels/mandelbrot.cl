// A divergent loop on floats.
// LAUNCH: 1,2 12,4
#include "device.h"

KERNEL(mandelbrot) {
    uint column = ITEM_X, row = GROUP_Y * 4 + ITEM_Y, steps = 0;
    float a = column * 0.22f - 2, b = row * 0.15f - 0.1f, x = 0, y = 0;
    for (; steps < n && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + a;
        y = 2 * x * y + b;
        x = next;
    }
    out[row * 12 + column] = steps;
    out[128 + row * 12 + column] = as_uint(x);
}
