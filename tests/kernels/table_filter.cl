// Filters bytes and shorts with weights from constant memory.
// LAUNCH: 2,1 36,1
#include "device.h"

constant short weights[8] = {-3, 12, 17, 300, 17, 12, -3, 1};

KERNEL(table_filter) {
    int id = ID, sum = 0;
    const global char *samples = (const global char *)in;
    for (int at = 0; at < 7; at++) sum += samples[id + at] * weights[(at + id) & 7];
    sum /= (int)n;
    ((global uchar *)out)[id] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
    ((global short *)out)[256 + id] = sum % 7 * weights[n & 7];
}
