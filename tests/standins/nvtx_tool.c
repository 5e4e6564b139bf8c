/* An NVTX tool that logs its calls, and aborts on a call that NVTX forbids.
 *
 * STANDIN_NVTX changes how it starts: "decline", "empty" (fills no slot), "plain" (registers no
 * strings), "slow", or "hook" (calls the function whose address is in STANDIN_HOOK).
 */
#define NVTX_NO_IMPL
#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <string.h>

#include "log.h"

#define LOG(...) log_call("nvtx", __VA_ARGS__)

struct nvtxDomainRegistration_st {
    char *name;
};

struct nvtxStringRegistration_st {
    nvtxDomainHandle_t domain;
    char *text;
};

struct started {
    nvtxDomainHandle_t domain;
    char label[8192];
};

static _Thread_local int depth;

static int is_mode(const char *mode) {
    const char *chosen = getenv("STANDIN_NVTX");
    return chosen && strcmp(chosen, mode) == 0;
}

static void label(char *out, nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    REQUIRE(event->version == NVTX_VERSION && event->size == NVTX_EVENT_ATTRIB_STRUCT_SIZE);
    const char *text = event->message.ascii;
    if (event->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
        REQUIRE(event->message.registered->domain == domain);
        text = event->message.registered->text;
    } else {
        REQUIRE(event->messageType == NVTX_MESSAGE_TYPE_ASCII && text);
    }
    sprintf(out, "%s%s%s", domain ? domain->name : "", domain ? "@" : "", text);
}

static void log_event(const char *verb, nvtxDomainHandle_t domain, const nvtxEventAttributes_t *e) {
    char text[8192];
    label(text, domain, e);
    char *end = text + strlen(text);
    if (e->colorType == NVTX_COLOR_ARGB) end += sprintf(end, " color=%08X", e->color);
    if (e->category) end += sprintf(end, " category=%u", e->category);
    switch (e->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64: sprintf(end, " payload=u64:%" PRIu64, e->payload.ullValue); break;
    case NVTX_PAYLOAD_TYPE_INT64: sprintf(end, " payload=i64:%" PRId64, e->payload.llValue); break;
    case NVTX_PAYLOAD_TYPE_DOUBLE: sprintf(end, " payload=f64:%g", e->payload.dValue); break;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32: sprintf(end, " payload=u32:%u", e->payload.uiValue); break;
    case NVTX_PAYLOAD_TYPE_INT32: sprintf(end, " payload=i32:%d", e->payload.iValue); break;
    case NVTX_PAYLOAD_TYPE_FLOAT: sprintf(end, " payload=f32:%g", e->payload.fValue); break;
    default: REQUIRE(e->payloadType == NVTX_PAYLOAD_UNKNOWN);
    }
    LOG("%s %s%s", verb, text, e->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? " #" : "");
}

/* Push and pop both claim to have failed, which must make no difference. */
static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    depth++;
    log_event("push", domain, event);
    return -1;
}

static int pop(nvtxDomainHandle_t domain) {
    REQUIRE(depth-- > 0);
    LOG("pop%s%s", domain ? " " : "", domain ? domain->name : "");
    return -1;
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    log_event("mark", domain, event);
}

/* An id is an inverted address, so all of its 64 bits matter. */
static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    struct started *range = malloc(sizeof *range);
    REQUIRE(range);
    range->domain = domain;
    label(range->label, domain, event);
    log_event("start", domain, event);
    // cppcheck-suppress memleak
    return ~(nvtxRangeId_t)(uintptr_t)range;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
    struct started *range = (struct started *)(uintptr_t)~id;
    REQUIRE(range->domain == domain);
    LOG("end %s", range->label);
    free(range);
}

static nvtxDomainHandle_t create_domain(const char *name) {
    nvtxDomainHandle_t domain = malloc(sizeof *domain);
    REQUIRE(domain);
    domain->name = strdup(name);
    LOG("domain %s", name);
    if (is_mode("slow")) usleep(20000);
    return domain;
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text) {
    nvtxStringHandle_t string = malloc(sizeof *string);
    REQUIRE(string);
    *string = (struct nvtxStringRegistration_st){domain, strdup(text)};
    LOG("register %s", text);
    return string;
}

static void name_category(nvtxDomainHandle_t domain, uint32_t id, const char *name) {
    LOG("category %s%s%u %s", domain ? domain->name : "", domain ? "@" : "", id, name);
}

static void name_thread(uint32_t tid, const char *name) {
    LOG("%sthread %s", tid == syscall(SYS_gettid) ? "" : "other ", name);
}

static void name_device(int device, const char *name) { LOG("device %d %s", device, name); }

static void fill(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module, unsigned id,
                 NvtxFunctionPointer function) {
    NvtxFunctionTable table;
    unsigned size;
    REQUIRE(callbacks->GetModuleFunctionTable(module, &table, &size));
    REQUIRE(id < size && !table[0] && table[size - 1] && !table[size]);
    *table[id] = function;
}

#define FILL(module, id, function) \
    fill(callbacks, NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##id, (NvtxFunctionPointer)function)

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *version = get_export_table(NVTX_ETID_VERSIONINFO);
    REQUIRE(callbacks->struct_size == sizeof *callbacks);
    REQUIRE(version->struct_size == sizeof *version && version->version == NVTX_VERSION);
    version->SetInjectionNvtxVersion(NVTX_VERSION);

    const char *hook = getenv("STANDIN_HOOK");
    if (is_mode("hook") && hook) ((void (*)(void))(uintptr_t)strtoull(hook, NULL, 10))();
    if (is_mode("slow")) usleep(200000);
    if (is_mode("empty")) return 1;

    FILL(CORE2, DomainRangePushEx, push);
    FILL(CORE2, DomainRangePop, pop);
    FILL(CORE2, DomainMarkEx, mark);
    FILL(CORE2, DomainRangeStartEx, start);
    FILL(CORE2, DomainRangeEnd, end);
    FILL(CORE2, DomainCreateA, create_domain);
    FILL(CORE2, DomainNameCategoryA, name_category);
    FILL(CORE, NameOsThreadA, name_thread);
    FILL(CUDART, NameCudaDeviceA, name_device);
    if (!is_mode("plain")) FILL(CORE2, DomainRegisterStringA, register_string);
    return !is_mode("decline");
}
