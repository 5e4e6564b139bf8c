/* Defines a loop that opens, does an empty piece of work that may change any memory, and closes. */
#include <stdint.h>

#define LOOP(name, open, close)                \
    void name(uint64_t count) {                \
        for (uint64_t i = 0; i < count; i++) { \
            open;                              \
            __asm__ volatile("" ::: "memory"); \
            close;                             \
        }                                      \
    }
