/* What a test's program and the stand-in for CUPTI call in the stand-in for the CUDA driver. */
#ifndef STANDIN_CUDA_DRIVER_H
#define STANDIN_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

/* LOST is work that CUPTI had no room to record. */
enum work_kind { KERNEL, TO_DEVICE, TO_HOST, TO_PEER, SET, MIGRATION, LOST };

/* A work is a node of a graph if its stream is NODE plus a number. It is captured by any launch but
 * cuGraphLaunch, and gets its executable copy from cuGraphInstantiate. */
enum { NODE = 1000 };

/* Something for a GPU to do. With no duration, it never finishes. */
struct work {
    enum work_kind kind;
    const char *name;
    uint32_t device, stream;
    uint64_t duration_ns, bytes;
};

typedef void tracer(const char *function, const struct work *works, size_t count);

/* Stands for a call of the driver's `function`, which gives the GPU these works. */
tracer standin_call;
void standin_trace(tracer *each_call);

#endif
