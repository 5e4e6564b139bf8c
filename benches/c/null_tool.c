/* A listener that does nothing, so that only the caller's cost is measured. It is both an NVTX tool
 * and a ROCTX library.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

/* Stands for every function. Its result serves as a depth, an id and a handle. */
static uintptr_t nothing(void) { return 1; }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    const NvtxCallbackModule modules[] = {NVTX_CB_MODULE_CORE, NVTX_CB_MODULE_CORE2};
    for (size_t i = 0; i < sizeof modules / sizeof *modules; i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (!callbacks->GetModuleFunctionTable(modules[i], &table, &size)) return 0;
        for (unsigned id = 1; id < size; id++) *table[id] = (NvtxFunctionPointer)nothing;
    }
    return 1;
}

int roctxRangePushA(const char *name) { return name != NULL; }
int roctxRangePop(void) { return 0; }
void roctxMarkA(const char *name) { (void)name; }
uint64_t roctxRangeStartA(const char *name) { return name != NULL; }
void roctxRangeStop(uint64_t id) { (void)id; }
