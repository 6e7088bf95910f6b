// Counts bytes with atomics in local memory, and adds the counts up with atomics in global memory.
// LAUNCH: 2,1 48,1
#include "device.h"

KERNEL(histogram) {
    local uint bins[32];
    const global uchar *bytes = (const global uchar *)in;
    if (ITEM_X < 32) bins[ITEM_X] = 0;
    BARRIER();
    for (uint at = ID; at < 10 * n; at += 96) __atomic_fetch_add(&bins[bytes[at] >> 3], 1, __ATOMIC_RELAXED);
    BARRIER();
    if (ITEM_X < 32) __atomic_fetch_add(&out[ITEM_X], bins[ITEM_X], __ATOMIC_RELAXED);
}
