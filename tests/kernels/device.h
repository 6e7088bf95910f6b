// What the kernels ask of their surroundings, on the GPU and on the host.
#pragma once

#define HELPER static inline __attribute__((always_inline))
#define KERNEL(name) kernel void name(global uint *out, const global uint *in, uint n)

#ifdef __AMDGCN__
#define ITEM_X __builtin_amdgcn_workitem_id_x()
#define ITEM_Y __builtin_amdgcn_workitem_id_y()
#define GROUP_X __builtin_amdgcn_workgroup_id_x()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()
#define SIZE_X __builtin_amdgcn_workgroup_size_x()
#define BARRIER()                                                                                                      \
    (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(),                              \
     __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#else
uint host_number(int which);
void host_barrier(void);
#define ITEM_X host_number(0)
#define ITEM_Y host_number(1)
#define GROUP_X host_number(2)
#define GROUP_Y host_number(3)
#define SIZE_X host_number(4)
#define BARRIER() host_barrier()
#endif

#define ID (GROUP_X * SIZE_X + ITEM_X)

// A float between -128 and 128.
HELPER float to_float(uint bits) { return (float)((int)bits >> 12) * 0x1p-12f; }
