// A divergent switch in a loop, under a uniform branch.
// LAUNCH: 2,1 33,1
#include "device.h"

KERNEL(state_machine) {
    uint id = ID, program = in[id], value = id;
    bool is_marked = false;
    if (GROUP_X == 1) program = ~program;
    for (uint step = 0; step < n - 27; step++, program >>= 3) {
        switch (program & 7) {
        case 0: value += in[value & 255]; break;
        case 1: value *= 9; // and on
        case 2: is_marked = !is_marked; break;
        case 3:
            while (value % 4) value += value / 4 % 3 + 1;
            break;
        case 5:
            if (is_marked) goto done;
            out[128 + id] += step;
            break;
        default: value ^= step;
        }
    }
    value = -value;
done:
    out[id] = is_marked ? value : value + 1;
}
