// Keeps more values than there are vector registers, in a loop that threads leave at different times.
// LAUNCH: 1,1 8,1
#include "device.h"

KERNEL(vector_spills) {
    enum { COUNT = 272 };
    uint id = ID, values[COUNT], sum = 0;
#pragma unroll
    for (int at = 0; at < COUNT; at++) values[at] = in[id + at];
    uint rounds = in[id] % 3;
#pragma nounroll
    do {
#pragma unroll
        for (int at = 0; at < COUNT; at++) values[at] += values[(at + 7) % COUNT] >> 3;
    } while (rounds--);
#pragma unroll
    for (int at = 0; at < COUNT; at++) sum = sum * 31 + values[at];
    out[id] = sum;
}
