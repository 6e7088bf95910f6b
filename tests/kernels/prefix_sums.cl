// An inclusive scan through local memory.
// LAUNCH: 2,1 64,1
#include "device.h"

KERNEL(prefix_sums) {
    local uint sums[64];
    uint own = ITEM_X, sum = in[ID] & 0xffff;
    for (uint distance = 1; distance < SIZE_X; distance *= 2) {
        sums[own] = sum;
        BARRIER();
        if (own >= distance) sum += sums[own - distance];
        BARRIER();
    }
    out[ID] = sum;
}
