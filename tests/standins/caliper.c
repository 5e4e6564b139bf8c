/* A Caliper that logs its regions, and aborts where the real one crashes or stops recording: at a
 * NULL name, a wrong name at the end, and any call once the thread that started it has ended.
 *
 * A region called "slow" keeps its thread inside for a while, with a lock held.
 *
 * With CALI_CONFIG=nvtx or roctx it forwards its regions there, as the real one does.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "log.h"

#define LOG(...) log_call("caliper", __VA_ARGS__)

enum { FRESH, RUNNING, ENDED };
static atomic_int state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
atomic_int standin_is_slow;

static _Thread_local char *regions[64];
static _Thread_local int depth;

/* What runs the destructors of C++ thread-locals, before any exit handler. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void *__dso_handle;

static void end(void *unused) {
    (void)unused;
    state = ENDED;
    LOG("report");
}

/* If another thread than its owner calls exit, it ends here. */
__attribute__((destructor)) static void end_with_the_statics(void) {
    if (state != RUNNING) return;
    REQUIRE(!standin_is_slow);
    end(NULL);
}

void cali_init(void) {
    int fresh = FRESH;
    if (atomic_compare_exchange_strong(&state, &fresh, RUNNING)) {
        __cxa_thread_atexit_impl(end, NULL, &__dso_handle);
        LOG("init");
    }
}

int cali_is_initialized(void) { return state == RUNNING; }

static int forwards_to(const char *vendor) {
    const char *config = getenv("CALI_CONFIG");
    return config && strstr(config, vendor);
}

void cali_begin_region(const char *name) {
    cali_init();
    REQUIRE(name && depth < 64);
    regions[depth++] = strdup(name);
    LOG("push %s", name);
    pthread_mutex_lock(&lock);
    if (!strcmp(name, "slow")) {
        standin_is_slow = 1;
        usleep(100000);
        standin_is_slow = 0;
    }
    pthread_mutex_unlock(&lock);
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = sizeof event};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = name;
    if (forwards_to("nvtx")) nvtxDomainRangePushEx(NULL, &event);
    if (forwards_to("roctx")) ((int (*)(const char *))dlsym(RTLD_DEFAULT, "roctxRangePushA"))(name);
    REQUIRE(state == RUNNING);
}

void cali_end_region(const char *name) {
    REQUIRE(name && depth > 0 && strcmp(name, regions[depth - 1]) == 0);
    LOG("pop %s", name);
    free(regions[--depth]);
    if (forwards_to("nvtx")) nvtxDomainRangePop(NULL);
    if (forwards_to("roctx")) ((int (*)(void))dlsym(RTLD_DEFAULT, "roctxRangePop"))();
    REQUIRE(state == RUNNING);
}

/* It is a Kokkos tool too. */
void kokkosp_init_library(void) { cali_init(); }
void kokkosp_push_profile_region(const char *name) { cali_begin_region(name); }
void kokkosp_pop_profile_region(void) { cali_end_region(depth ? regions[depth - 1] : NULL); }
