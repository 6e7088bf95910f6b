// Keeps more uniform values than there are scalar registers, across divergent code.
// LAUNCH: 1,1 8,1
#include "device.h"

KERNEL(scalar_spills) {
    enum { COUNT = 120 };
    uint id = ID, values[COUNT], sum = in[id];
#pragma unroll
    for (int at = 0; at < COUNT; at++) values[at] = in[at] * n;
#pragma nounroll
    for (uint round = 35; round < n; round++) {
#pragma unroll
        for (int at = 0; at < COUNT; at++) values[at] ^= values[(at + 5) % COUNT] + round;
        if (sum >> round % 32 & 1) out[64 + id] += values[3];
    }
#pragma unroll
    for (int at = 0; at < COUNT; at++) sum = (sum << 5 | sum >> 27) ^ values[at];
    out[id] = sum;
}
