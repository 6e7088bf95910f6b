// Vectors of floats, with exact quotients and roots.
// LAUNCH: 1,1 34,1
#include "device.h"

HELPER float4 body(const global uint *in, uint at) {
    uint4 bits = ((const global uint4 *)in)[at];
    return (float4)(to_float(bits.x), to_float(bits.y), to_float(bits.z), __builtin_fabsf(to_float(bits.w)));
}

KERNEL(attraction) {
    float4 own = body(in, ID), force = 0;
    for (uint other = 30; other < n; other++) {
        float4 there = body(in, other), apart = there - own;
        float square = apart.x * apart.x + apart.y * apart.y + apart.z * apart.z + 0.5f;
        force += apart * (there.w / (square * __builtin_sqrtf(square)));
    }
    force.w = __builtin_floorf(__builtin_fminf(own.x, -own.y));
    ((global float4 *)out)[ID] = force;
}
