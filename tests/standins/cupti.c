/* CUPTI. It is compiled against NVIDIA's headers, so it checks our layouts, numbers and signatures.
 * KERNEL_RECORD and its like name the records of that release. STANDIN_CUPTI makes it fail. */

/* CUPTI includes these and uses none of them. They would need the CUDA compiler's own headers. */
#define __DEVICE_TYPES_H__
#define __DRIVER_TYPES_H__
#define __SURFACE_TYPES_H__
#define __TEXTURE_TYPES_H__
#define __VECTOR_TYPES_H__

#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "cuda_driver.h"
#include "log.h"

#define FUNCTION(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
static const char *const FUNCTIONS[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    FUNCTION(cuLaunchKernel),      FUNCTION(cuLaunchKernelEx_ptsz), FUNCTION(cuLaunchHostFunc),
    FUNCTION(cuGraphLaunch),       FUNCTION(cuMemcpyHtoD_v2),       FUNCTION(cuMemcpyDtoHAsync_v2),
    FUNCTION(cuMemcpyPeerAsync),   FUNCTION(cuMemsetD8Async),       FUNCTION(cuMemAlloc_v2),
    FUNCTION(cuStreamSynchronize), FUNCTION(cuGraphAddMemcpyNode), FUNCTION(cuStreamBeginCapture_v2),
    FUNCTION(cuStreamEndCapture),  FUNCTION(cuGraphInstantiate),
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner;
static CUpti_CallbackFunc on_call;
static CUpti_TimestampCallbackFunc now;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static char is_followed[CUPTI_DRIVER_TRACE_CBID_SIZE], is_recorded[CUPTI_ACTIVITY_KIND_COUNT];
static char is_resource_followed[CUPTI_CBID_RESOURCE_SIZE];
/* Close to the end, so that every test sees the ids wrap around. */
static uint32_t correlation = UINT32_MAX - 10;
static uint64_t gpu_free_at;
static uint8_t *buffer;
static size_t size, used, dropped;
static int holds_unfinished;

typedef union {
    CUpti_Activity any;
    KERNEL_RECORD kernel;
    COPY_RECORD copy;
    PEER_RECORD peer;
    SET_RECORD set;
    CUpti_ActivityUnifiedMemoryCounter2 migration;
} Record;

static int fails(const char *way) {
    const char *chosen = getenv("STANDIN_CUPTI");
    return chosen && strcmp(chosen, way) == 0;
}

static void hand_back(void) {
    if (buffer) complete(NULL, 0, buffer, size, used);
    buffer = NULL;
    size = used = holds_unfinished = 0;
}

#define FILL(record, its_kind)                                                        \
    (record.kind = CUPTI_ACTIVITY_KIND_##its_kind, record.start = start,              \
     record.end = end, record.deviceId = work->device, record.streamId = work->stream, \
     record.correlationId = id, record.graphNodeId = work->stream < NODE ? 0 : EXECUTABLE + work->stream)

/* What the id of a node's executable copy has beyond that of the captured one. */
#define EXECUTABLE (UINT64_C(1) << 32)

static void tell_of_node(CUpti_CallbackId id, uintptr_t node, uintptr_t original) {
    CUpti_GraphData graph = {.node = (CUgraphNode)node, .originalNode = (CUgraphNode)original};
    CUpti_ResourceData resource = {.resourceDescriptor = &graph};
    if (is_resource_followed[id]) on_call(NULL, CUPTI_CB_DOMAIN_RESOURCE, id, &resource);
}

static void record(const struct work *work, uint32_t id) {
    uint64_t start = 0, end = 0;
    if (work->duration_ns) {
        start = now() > gpu_free_at ? now() : gpu_free_at;
        end = gpu_free_at = start + work->duration_ns;
    }
    Record made;
    memset(&made, 0x55, sizeof made);
    if (work->kind == KERNEL) {
        FILL(made.kernel, CONCURRENT_KERNEL);
        made.kernel.name = work->name;
        made.kernel.gridX = 2, made.kernel.gridY = 3, made.kernel.gridZ = 4;
        made.kernel.blockX = 32, made.kernel.blockY = 8, made.kernel.blockZ = 1;
    } else if (work->kind == SET) {
        FILL(made.set, MEMSET), made.set.bytes = work->bytes;
    } else if (work->kind == MIGRATION) {
        made.migration.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
        made.migration.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
        made.migration.start = start, made.migration.end = end;
        made.migration.value = work->bytes, made.migration.dstId = work->device;
    } else if (work->kind == TO_PEER) {
        FILL(made.peer, MEMCPY2), made.peer.bytes = work->bytes;
        made.peer.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    } else {
        FILL(made.copy, MEMCPY), made.copy.bytes = work->bytes;
        made.copy.copyKind = work->kind == TO_HOST ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                                                   : CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    }
    if (!is_recorded[made.any.kind]) return;
    if (used + sizeof made > size) {
        size_t most_records;
        hand_back();
        request(&buffer, &size, &most_records);
        REQUIRE((uintptr_t)buffer % 8 == 0 && most_records == 0);
    }
    if (!buffer || work->kind == LOST) {
        dropped++;
        return;
    }
    memcpy(buffer + used, &made, sizeof made);
    used += sizeof made;
    holds_unfinished |= !work->duration_ns;
}

static void trace(const char *function, const struct work *works, size_t count) {
    static int has_started;
    if (!__atomic_exchange_n(&has_started, 1, __ATOMIC_RELAXED)) tell_of_node(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, 0, 0);
    CUpti_CallbackId id = 0;
    while (!FUNCTIONS[id] || strcmp(FUNCTIONS[id], function) != 0) id++;
    uint64_t kept = UINT64_MAX;
    CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER, .correlationData = &kept};
    call.correlationId = __atomic_add_fetch(&correlation, 2, __ATOMIC_RELAXED);
    if (is_followed[id]) on_call(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
    for (; count && works->stream >= NODE && strcmp(function, "cuGraphLaunch") != 0; works++, count--) {
        const uintptr_t is_copy = strcmp(function, "cuGraphInstantiate") == 0;
        const uintptr_t node = is_copy * EXECUTABLE + works->stream;
        tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node, 0);
        if (is_copy) tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node, works->stream);
    }
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) record(&works[i], call.correlationId);
    uint64_t until = strstr(function, "Synchronize") ? gpu_free_at : 0;
    pthread_mutex_unlock(&lock);
    while (until && now() <= until) usleep(100);
    call.callbackSite = CUPTI_API_EXIT;
    if (is_followed[id]) on_call(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = fails("old") ? 17 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **name) {
    REQUIRE(result == CUPTI_ERROR_NOT_COMPATIBLE);
    *name = "CUPTI_ERROR_NOT_COMPATIBLE";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *data) {
    REQUIRE(!data);
    if (fails("taken")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    log_call("cupti", "subscribe");
    *handle = (CUpti_SubscriberHandle)&on_call;
    on_call = callback;
    owner = getpid();
    standin_trace(trace);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    REQUIRE(handle == (CUpti_SubscriberHandle)&on_call);
    log_call("cupti", "unsubscribe");
    standin_trace(NULL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    REQUIRE(domain == CUPTI_CB_DOMAIN_DRIVER_API);
    /* A CUPTI that is newer than the driver names functions, and then refuses their callbacks. */
    if (id == CUPTI_DRIVER_TRACE_CBID_SIZE) {
        *name = "cuLaunchOfALaterDriver";
        return CUPTI_SUCCESS;
    }
    if (id >= CUPTI_DRIVER_TRACE_CBID_SIZE || !FUNCTIONS[id]) return CUPTI_ERROR_INVALID_PARAMETER;
    *name = FUNCTIONS[id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    REQUIRE(handle == (CUpti_SubscriberHandle)&on_call);
    REQUIRE(domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RESOURCE);
    if (id >= CUPTI_DRIVER_TRACE_CBID_SIZE) return CUPTI_ERROR_INVALID_PARAMETER;
    (domain == CUPTI_CB_DOMAIN_RESOURCE ? is_resource_followed : is_followed)[id] = (char)enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *id) {
    *id = (uintptr_t)node;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc callback) {
    REQUIRE(owner && !memchr(is_recorded, 1, sizeof is_recorded));
    now = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete) {
    /* The real one would take the records away from whoever had subscribed. */
    REQUIRE(owner);
    request = on_request, complete = on_complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    REQUIRE(request && kind != CUPTI_ACTIVITY_KIND_KERNEL);
    if (fails("incompatible")) return CUPTI_ERROR_NOT_COMPATIBLE;
    is_recorded[kind] = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    REQUIRE(owner);
    is_recorded[kind] = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    REQUIRE(getpid() == owner && sigismember(&blocked, SIGTERM));
    pthread_mutex_lock(&lock);
    if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || !holds_unfinished) hand_back();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

/* Last first, since records need not come in the order of time. */
CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid, CUpti_Activity **record) {
    uint8_t *after = *record ? (uint8_t *)*record : records + valid;
    if (after == records) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)(after - sizeof(Record));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    REQUIRE(!context && !stream);
    pthread_mutex_lock(&lock);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *counters, uint32_t count) {
    REQUIRE(count == 3 && counters[2].scope == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
    REQUIRE(counters[2].kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD && counters[2].enable);
    return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130400
/* The functions for one of several subscribers. They are built on the others. */
static CUpti_BuffersCallbackRequestFunc_v2 shared_request;
static CUpti_BuffersCallbackCompleteFunc_v2 shared_complete;

static void pass_request(uint8_t **at, size_t *room, size_t *most) { shared_request(at, room, most, NULL); }

static void pass_complete(CUcontext context, uint32_t stream, uint8_t *at, size_t room, size_t valid) {
    REQUIRE(!context && !stream);
    shared_complete(at, room, valid, NULL);
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data,
                              CUpti_SubscriberParams *wish) {
    REQUIRE(wish->structSize == sizeof *wish && wish->allowMultipleSubscribers == 1);
    return cuptiSubscribe(handle, callback, data);
}

CUptiResult cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle handle, CUpti_ActivityAttribute name, size_t *bytes, void *value) {
    REQUIRE(handle && name == CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK && *bytes == sizeof now);
    return cuptiActivityRegisterTimestampCallback(*(CUpti_TimestampCallbackFunc *)value);
}

CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle handle, CUpti_BuffersCallbackRequestFunc_v2 on_request,
                                              CUpti_BuffersCallbackCompleteFunc_v2 on_complete) {
    REQUIRE(handle);
    shared_request = on_request, shared_complete = on_complete;
    return cuptiActivityRegisterCallbacks(pass_request, pass_complete);
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind, CUpti_ActivityConfig *settings) {
    REQUIRE(handle && !settings);
    return cuptiActivityEnable(kind);
}

CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle handle, uint8_t *records, size_t valid, CUpti_Activity **next) {
    REQUIRE(handle);
    return cuptiActivityGetNextRecord(records, valid, next);
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle handle, CUcontext context, uint32_t stream, size_t *count) {
    REQUIRE(handle);
    return cuptiActivityGetNumDroppedRecords(context, stream, count);
}
#endif
