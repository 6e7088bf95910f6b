// A divergent loop with three ways out, and values from the round in which each thread left.
// LAUNCH: 1,1 48,1
#include "device.h"

KERNEL(early_exits) {
    uint id = ID, value = in[id] % 1000 + 1, steps = 0, peak = 0;
    if (id % 11 == 3) return;
    for (; steps < n; steps++) {
        if (value == 1) break;
        if (value > 3000) {
            out[id + 64] = steps;
            return;
        }
        if (value % 2 == 0) {
            value /= 2;
            continue;
        }
        value = 3 * value + 1;
        peak = value > peak ? value : peak;
    }
    out[id] = steps * 10000 + peak;
}
