// rangemark's C++ header and its Fortran module, through the shared library.
#include <rangemark.hpp>

#include "loop.h"

extern "C" void fortran_loop(uint64_t count);

static void cpp_loop(uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const rangemark::Range range("step");
        __asm__ volatile("" ::: "memory");
    }
}

int main(int count, char **arguments) {
    const loop loops[] = {{"cpp", cpp_loop}, {"fortran", fortran_loop}, {nullptr, nullptr}};
    return measure(loops, count, arguments);
}
