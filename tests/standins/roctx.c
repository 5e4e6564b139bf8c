/* A ROCTX library that logs its calls: the SDK's with -DSDK=1, or else the legacy one. Like
 * rocprofv3, it dies of a NULL name or a surplus pop. With -DBROKEN it lacks a function.
 */
#include <stdint.h>
#include <string.h>

#include "log.h"

#define LOG(...) log_call(SDK ? "roctx" : "roctx-legacy", __VA_ARGS__)

static _Thread_local int depth;

int roctxRangePushA(const char *name) {
    REQUIRE(name);
    LOG("push %s", name);
    return depth++;
}

int roctxRangePop(void) {
    REQUIRE(depth > 0);
    LOG("pop");
    return --depth;
}

void roctxMarkA(const char *name) {
    REQUIRE(name);
    LOG("mark %s", name);
}

/* An id is an inverted address, so all of its 64 bits matter. */
uint64_t roctxRangeStartA(const char *name) {
    REQUIRE(name);
    LOG("start %s", name);
    return ~(uint64_t)(uintptr_t)strdup(name);
}

#ifndef BROKEN
void roctxRangeStop(uint64_t id) {
    char *name = (char *)(uintptr_t)~id;
    LOG("end %s", name);
    free(name);
}
#endif

#if SDK
int roctxNameOsThread(const char *name) {
    LOG("thread %s", name);
    return 0;
}

int roctxNameHipDevice(const char *name, int device) {
    LOG("device %d %s", device, name);
    return 0;
}
#endif
