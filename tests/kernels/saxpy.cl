// The plainest kernel: a bounds check and one fused multiplication.
// LAUNCH: 2,1 40,1
#include "device.h"

KERNEL(saxpy) {
    uint id = ID;
    if (id < 2 * n) out[id] = as_uint(__builtin_fmaf(2.5f, to_float(in[id]), to_float(in[id + 128])));
}
