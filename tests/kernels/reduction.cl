// Sums each group's inputs in a tree.
// LAUNCH: 2,1 64,1
#include "device.h"

KERNEL(reduction) {
    local uint sums[64];
    uint own = ITEM_X;
    sums[own] = in[ID] + in[ID + 128];
    for (uint stride = SIZE_X / 2; stride > 0; stride /= 2) {
        BARRIER();
        if (own < stride) sums[own] += sums[own + stride];
    }
    if (own == 0) out[GROUP_X] = sums[0];
}
