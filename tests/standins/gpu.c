/* The CUDA driver, HIP or HIP's runtime, by the name that it is given, as far as they tell which
 * device is in use. */
#include <assert.h>
#include <stdint.h>

static int chosen = -1;

void standin_choose(int device) { chosen = device; }

int cuCtxGetDevice(int *device) {
    *device = chosen < 0 ? 0 : chosen;
    return chosen < 0 ? 3 : 0;
}

int hsa_system_get_info(int attribute, uint16_t *major) {
    assert(attribute == 0);
    *major = 1;
    return chosen < 0 ? 0x100B : 0;
}

/* The real one would start the runtime. */
int hipGetDevice(int *device) {
    assert(chosen >= 0);
    *device = chosen;
    return 0;
}
