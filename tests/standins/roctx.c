/* A ROCTX library that logs its calls: the SDK's with -DSDK=1, or else the legacy one. With -DBROKEN
 * it lacks a function. It aborts where one of AMD's profilers would die or go wrong:
 *
 * - at a NULL name or a surplus pop, like rocprofv3;
 * - at a mark under --kernel-rename;
 * - with rocprof-sys preloaded, at a stop that is not for the thread's latest start.
 *
 * Under --selected-regions it begins paused, and then skips pushes but obeys pops. The SDK's real library
 * changes the environment, so with STANDIN_NO_SDK this one refuses to be loaded.
 */
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "log.h"

#define LOG(...) log_call(SDK ? "roctx" : "roctx-legacy", __VA_ARGS__)
#define EVENT(...) (is_paused ? (void)0 : LOG(__VA_ARGS__))

static _Thread_local int depth, heard, started;
static _Thread_local uint64_t starts[64];
static atomic_int is_paused;
static int is_under_rocprof_sys, renames_kernels;

static int has(const char *variable, const char *text) {
    return getenv(variable) && strstr(getenv(variable), text);
}

__attribute__((constructor)) static void load(void) {
    REQUIRE(!SDK || !has("STANDIN_NO_SDK", "1"));
    is_paused = has("ROCPROF_SELECTED_REGIONS", "1");
    is_under_rocprof_sys = has("LD_PRELOAD", "librocprof-sys-dl.so");
    renames_kernels = has("ROCPROF_KERNEL_RENAME", "1");
}

int roctxRangePushA(const char *name) {
    REQUIRE(name);
    EVENT("push %s", name);
    heard += !is_paused;
    return depth++;
}

int roctxRangePop(void) {
    REQUIRE(depth > 0);
    if (heard > 0) heard--, LOG("pop");
    return --depth;
}

void roctxMarkA(const char *name) {
    REQUIRE(name && !renames_kernels);
    EVENT("mark %s", name);
}

/* An id is an inverted address, so all of its 64 bits matter. */
uint64_t roctxRangeStartA(const char *name) {
    REQUIRE(name);
    EVENT("start %s", name);
    uint64_t id = ~(uint64_t)(uintptr_t)strdup(name);
    if (is_under_rocprof_sys) starts[started++] = id;
    return id;
}

#ifndef BROKEN
void roctxRangeStop(uint64_t id) {
    char *name = (char *)(uintptr_t)~id;
    REQUIRE(!is_under_rocprof_sys || (started > 0 && starts[--started] == id));
    EVENT("end %s", name);
    free(name);
}
#endif

#if SDK
int roctxProfilerResume(uint64_t thread) {
    LOG("resume %lu", thread);
    return is_paused = 0;
}

int roctxProfilerPause(uint64_t thread) {
    LOG("pause %lu", thread);
    is_paused = 1;
    return 0;
}

int roctxNameOsThread(const char *name) {
    LOG("thread %s", name);
    return 0;
}

int roctxNameHipDevice(const char *name, int device) {
    LOG("device %d %s", device, name);
    return 0;
}
#endif
