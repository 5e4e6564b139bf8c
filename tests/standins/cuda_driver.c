/* The CUDA driver, as far as it loads a tool and names its GPUs. STANDIN_DRIVER is its version. */
#include "cuda_driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tracer *listener;

int cuInit(unsigned flags) {
    (void)flags;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = tool ? (int (*)(void))dlsym(tool, "InitializeInjection") : NULL;
    return initialize && initialize() != 1;
}

int cuDriverGetVersion(int *version) {
    const char *given = getenv("STANDIN_DRIVER");
    *version = given ? atoi(given) : 13050;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, (size_t)size, "Model %d", device);
    return 0;
}

int cuDeviceGetUuid_v2(char *uuid, int device) {
    memset(uuid, 0xA0 + device, 16);
    return 0;
}

void standin_call(const char *function, const struct work *works, size_t count) {
    if (listener) listener(function, works, count);
}

void standin_trace(tracer *each_call) { listener = each_call; }
