/* NVIDIA's C header. */
#include <nvtx3/nvToolsExt.h>

#include "loop.h"

LOOP(literal, nvtxRangePushA("step"), nvtxRangePop())

/* What a library costs if it does nothing but stay out of line. The barriers prevent tail calls,
 * since one that guards against re-entry has work left when the tool returns.
 */
__attribute__((noinline)) static void push(void) {
    nvtxRangePushA("step");
    __asm__ volatile("");
}

__attribute__((noinline)) static void pop(void) {
    nvtxRangePop();
    __asm__ volatile("");
}

LOOP(wrapped, push(), pop())
LOOP(nested, nvtxRangePushA("outer"); nvtxRangePushA("inner"), nvtxRangePop(); nvtxRangePop())
LOOP(mark, nvtxMarkA("step"), )
LOOP(start, nvtxRangeId_t id = nvtxRangeStartA("step"), nvtxRangeEnd(id))

static nvtxDomainHandle_t domain;
static nvtxStringHandle_t name;

static inline void push_with_attributes(uint64_t payload) {
    const nvtxEventAttributes_t attributes = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .category = 7,
        .colorType = NVTX_COLOR_ARGB,
        .color = 0xFFFF0000,
        .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
        .payload.ullValue = payload,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = name,
    };
    nvtxDomainRangePushEx(domain, &attributes);
}

LOOP(attributes_loop, push_with_attributes(i), nvtxDomainRangePop(domain))

static void attributes(uint64_t count) {
    if (!domain) {
        domain = nvtxDomainCreateA("dtFFT");
        name = nvtxDomainRegisterStringA(domain, "step");
    }
    attributes_loop(count);
}

int main(int count, char **arguments) {
    const struct loop loops[] = {{"literal", literal}, {"wrapped", wrapped},
                                 {"nested", nested},   {"mark", mark},
                                 {"start", start},     {"attributes", attributes},
                                 {0}};
    return measure(loops, count, arguments);
}
