/* Uses NVIDIA's C header, and nothing of rangemark. The argument picks what it does.
 * With -DPLUGIN it is a library, which holds a copy of NVTX of its own.
 */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <nvtx3/nvToolsExtSync.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static nvtxEventAttributes_t event;

static nvtxEventAttributes_t *named(const char *name) {
    event = (nvtxEventAttributes_t){.version = NVTX_VERSION, .size = sizeof event};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = name;
    return &event;
}

static nvtxEventAttributes_t *registered(nvtxStringHandle_t string) {
    named(NULL)->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = string;
    return &event;
}

static void in_thread(void *(*code)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, code, argument);
    pthread_join(thread, NULL);
}

#ifdef PLUGIN
void *work(void *barrier) {
    pthread_barrier_wait(barrier);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("shared");
    const nvtxEventAttributes_t plain = {.version = NVTX_VERSION, .size = sizeof plain,
        .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = PLUGIN};
    nvtxRangePushA(PLUGIN);
    nvtxDomainMarkEx(domain, &plain);
    nvtxRangePop();
    return NULL;
}
#endif

static void *end_elsewhere(void *id) {
    nvtxRangePushA("worker");
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    nvtxRangePop();
    return NULL;
}

/* What every tool should show alike. */
static void ranges(void) {
    nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL"), quda = nvtxDomainCreateA("QUDA");
    nvtxStringHandle_t reduce = nvtxDomainRegisterStringA(nccl, "reduce");
    nvtxRangeId_t request = nvtxRangeStartA("request");
    for (int i = 0; i < 2; i++) {
        nvtxRangePushA("step");
        nvtxDomainRangePushEx(nccl, registered(reduce));
        nvtxDomainRangePushEx(quda, named("invert"));
        nvtxDomainRangePushEx(nccl, named("send"));
        nvtxRangePushEx(named("inner"));
        nvtxDomainMarkEx(nccl, named("sent"));
        nvtxDomainRangePop(nccl);
        nvtxDomainRangePop(nccl);
        nvtxRangePop();
        nvtxDomainRangePop(NULL);
        usleep(20000);
        nvtxDomainRangePop(quda);
    }
    in_thread(end_elsewhere, &request);
    nvtxDomainRangeEnd(quda, nvtxDomainRangeStartEx(quda, named("load")));
}

static void *name_main_thread(void *unused) {
    nvtxNameOsThreadW((uint32_t)getpid(), L"named by another");
    nvtxNameOsThreadA((uint32_t)pthread_self(), "named by handle");
    nvtxMarkA("by handle");
    return unused;
}

static void *name_by_resource(void *unused) {
    nvtxResourceAttributes_t thread = {.version = NVTX_VERSION, .size = sizeof thread,
        .identifierType = NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE,
        .identifier.ullValue = (uint64_t)gettid(),
        .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = "named as a resource"};
    nvtxResourceHandle_t resource = nvtxDomainResourceCreate(NULL, &thread);
    assert(resource);
    nvtxMarkA("by resource");
    nvtxDomainResourceDestroy(resource);
    return unused;
}

static void attributes(void) {
    nvtxDomainHandle_t wide = nvtxDomainCreateW(L"d\u00e9");
    nvtxNameCategoryA(1, "plain");
    nvtxNameCategoryW(2, L"wide");
    nvtxDomainNameCategoryW(wide, 1, L"its own");
    nvtxRangePushW(L"push \U0001F980");
    nvtxMarkW(L"mark \xD800");
    nvtxRangeEnd(nvtxRangeStartW(L"start"));
    nvtxRangePop();
    registered(nvtxDomainRegisterStringW(wide, L"registered"))->category = 1;
    nvtxDomainMarkEx(wide, &event);
    named(NULL)->messageType = NVTX_MESSAGE_TYPE_UNICODE;
    event.message.unicode = L"red";
    event.colorType = NVTX_COLOR_ARGB;
    event.color = 0xFFFF0000;
    for (event.category = 1; event.category <= 3; event.category++) nvtxMarkEx(&event);

#define PAYLOAD(type, member, value)                        \
    named("p")->payloadType = NVTX_PAYLOAD_TYPE_##type;     \
    memset(&event.payload, 0xAA, sizeof event.payload);     \
    event.payload.member = value;                           \
    nvtxMarkEx(&event)
    PAYLOAD(UNSIGNED_INT64, ullValue, 1ull << 40);
    PAYLOAD(INT64, llValue, -(1ll << 40));
    PAYLOAD(DOUBLE, dValue, 0.25);
    PAYLOAD(UNSIGNED_INT32, uiValue, UINT32_MAX);
    PAYLOAD(INT32, iValue, -7);
    PAYLOAD(FLOAT, fValue, 0.5f);

    nvtxNameCudaDeviceA(0, "runtime");
    nvtxNameCuDeviceW(1, L"driver");
    in_thread(name_main_thread, NULL);
    in_thread(name_by_resource, NULL);
}

static void results(void) {
    nvtxDomainHandle_t a = nvtxDomainCreateA("a"), b = nvtxDomainCreateA("b");
    assert(a && b && a != b && a == nvtxDomainCreateA("a") && nvtxDomainCreateA(""));
    named("range");
    assert(nvtxRangePushA("range") == 0 && nvtxDomainRangePushEx(NULL, &event) == 1);
    assert(nvtxDomainRangePushEx(a, &event) == 0 && nvtxDomainRangePushEx(a, &event) == 1);
    assert(nvtxDomainRangePop(b) < 0);
    assert(nvtxRangePop() == 1 && nvtxDomainRangePop(a) == 1);
    assert(nvtxRangePop() == 0 && nvtxDomainRangePop(a) == 0);
    assert(nvtxRangePop() < 0);
    const nvtxRangeId_t first = nvtxRangeStartA("first");
    nvtxRangeEnd(first);
    const nvtxRangeId_t second = nvtxRangeStartA("second");
    assert(first && second && first != second);
    nvtxRangeEnd(second);
}

static void deep(void) {
    for (int i = 0; i < 20000; i++) assert(nvtxRangePushA("deep") == i);
    for (int i = 20000; i-- > 0;) assert(nvtxRangePop() == i);
    nvtxMarkA("after");
}

static void misuse(void) {
    nvtxRangePushA(NULL);
    nvtxRangePop();
    nvtxRangePushEx(NULL);
    nvtxRangePop();
    nvtxMarkW(NULL);
    nvtxMarkEx(registered(NULL));
    nvtxNameCategoryA(1, NULL);
    nvtxNameCudaDeviceA(-1, NULL);
    nvtxDomainResourceCreate(NULL, NULL);
    nvtxRangeEnd(0);
    nvtxRangeEnd(123456789);

    nvtxDomainHandle_t gone = nvtxDomainCreateA("gone");
    nvtxStringHandle_t string = nvtxDomainRegisterStringA(gone, "after its domain");
    nvtxDomainDestroy(gone);
    nvtxDomainDestroy(gone);
    nvtxDomainMarkEx(gone, registered(string));
    nvtxDomainMarkEx((nvtxDomainHandle_t)&event, named("in a made-up domain"));

    /* Each short struct ends at a page that cannot be read. */
    const size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    for (named("cut off")->size = 4; event.size < sizeof event; event.size += 20) {
        nvtxMarkEx(memcpy(pages + page - event.size, &event, event.size));
    }

    nvtxPayloadSchemaAttr_t schema = {0};
    nvtxCounterAttr_t counter = {0};
    assert(!nvtxPayloadSchemaRegister(NULL, &schema) && !nvtxCounterRegister(NULL, &counter));
    nvtxMemHeapUnregister(NULL, NULL);
    nvtxDomainSyncUserDestroy(NULL);
    nvtxMarkA("after the extensions");
}

static void pop_at_the_end(void *unused) {
    (void)unused;
    assert(nvtxRangePop() == 0);
}

/* The key is made after the tool's, so its destructor runs later. */
static void *outlive(void *unused) {
    pthread_key_t key;
    nvtxRangePushA("whole thread");
    pthread_key_create(&key, pop_at_the_end);
    pthread_setspecific(key, &event);
    return unused;
}

static void *visit(void *domain) {
    nvtxDomainRangePushEx(domain, registered(nvtxDomainRegisterStringA(domain, "again")));
    nvtxRangePushA("left open");
    nvtxDomainRangePop(domain);
    return NULL;
}

/* Prints the peak memory in KiB after a round, and after ten more. */
static void memory(void) {
    for (int round = 0; round <= 10; round++) {
        for (int i = 0; i < 10000; i++) {
            nvtxDomainHandle_t domain = nvtxDomainCreateA("again");
            nvtxDomainNameCategoryA(domain, 1, "again");
            nvtxRangeEnd(nvtxRangeStartEx(registered(nvtxDomainRegisterStringA(domain, "again"))));
            if (i % 50 == 0) in_thread(visit, domain);
            nvtxDomainDestroy(domain);
        }
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        if (round % 10 == 0) printf("%ld\n", usage.ru_maxrss);
    }
}

static void many_strings(void) {
    char text[16];
    for (int i = 0; i < 70000; i++) {
        sprintf(text, "string %d", i);
        registered(nvtxDomainRegisterStringA(NULL, text));
    }
    nvtxMarkEx(&event);
}

static void plugins(char **paths) {
    pthread_barrier_t barrier;
    pthread_t threads[4];
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 4; i++) {
        void *work = dlsym(dlopen(paths[i % 2], RTLD_NOW), "work");
        pthread_create(&threads[i], NULL, (void *(*)(void *))work, &barrier);
    }
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    nvtxMarkA("main");
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "ranges";
    if (!strcmp(what, "ranges")) ranges();
    if (!strcmp(what, "attributes")) attributes();
    if (!strcmp(what, "results")) results();
    if (!strcmp(what, "deep")) deep();
    if (!strcmp(what, "misuse")) misuse();
    if (!strcmp(what, "destructor")) in_thread(outlive, NULL);
    if (!strcmp(what, "memory")) memory();
    if (!strcmp(what, "strings")) many_strings();
    if (!strcmp(what, "plugins")) plugins(argv + 2);
    return 0;
}
