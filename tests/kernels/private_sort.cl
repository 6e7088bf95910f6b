// Sorts a private array, which only scratch memory can index.
// LAUNCH: 1,1 36,1
#include "device.h"

KERNEL(private_sort) {
    uint id = ID;
    int sorted[12];
    for (int at = 0; at < 12; at++) {
        int value = in[12 * id + at], place = at;
        for (; place > 0 && sorted[place - 1] > value; place--) sorted[place] = sorted[place - 1];
        sorted[place] = value;
    }
    for (int at = 0; at < 12; at++) out[12 * id + at] = sorted[at];
}
