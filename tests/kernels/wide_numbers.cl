// 64-bit products, shifts, comparisons, quotients and conversions.
// LAUNCH: 1,1 40,1
#include "device.h"

KERNEL(wide_numbers) {
    uint id = ID;
    ulong a = ((const global ulong *)in)[id], b = ((const global ulong *)in)[id + 64] >> (id % 60) | 1;
    global ulong *own = (global ulong *)out + 6 * id;
    ulong mixed = (a ^ a >> 30) * 0xbf58476d1ce4e5b9;
    own[0] = mixed ^ mixed << (b & 63);
    own[1] = a / b;
    own[2] = (long)a % (long)(n * 1000003ul);
    own[3] = (long)a < (long)mixed ? a / 1000000007 : (ulong)((long)a >> (id & 63));
    own[4] = __builtin_popcountl(a) + __builtin_clzl(b) + ((ulong)as_uint((float)(long)a) << 32);
    own[5] = (long)(to_float(in[id]) * 0x1p40f);
}
