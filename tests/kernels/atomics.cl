// Every atomic operation, with results that do not depend on the order of the threads.
// LAUNCH: 2,1 40,1
#include "device.h"

KERNEL(atomics) {
    local int least;
    local ulong total;
    uint id = ID, value = in[id], seen = 0;
    if (ITEM_X == 0) least = 0, total = 0;
    BARRIER();
    __atomic_fetch_min(&least, (int)value, __ATOMIC_RELAXED);
    __atomic_fetch_add(&total, value, __ATOMIC_RELAXED);
    __atomic_fetch_max(&out[0], value, __ATOMIC_RELAXED);
    __atomic_fetch_xor(&out[1], value, __ATOMIC_SEQ_CST);
    __atomic_fetch_or(&out[2], 1u << value % 50 / 2, __ATOMIC_RELEASE);
    __atomic_fetch_sub((global ulong *)&out[4], value, __ATOMIC_RELAXED);
    out[16 + __atomic_fetch_add(&out[3], 1, __ATOMIC_ACQUIRE)] = 7;
    __atomic_exchange_n(&out[128 + id], value, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&out[6], &seen, seen + id, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
    BARRIER();
    out[256 + id] = least + (total >> 7);
}
