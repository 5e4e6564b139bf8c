/* Times loops in a C program of their own, since a call from an executable into a tool costs more
 * than one between two shared libraries.
 *
 *     PROGRAM time LOOP             reads counts of turns from criterion, and prints their nanoseconds
 *     PROGRAM first LOOP            prints the nanoseconds of the first turn
 *     PROGRAM repeat LOOP TURNS     only runs the loop, for counting its instructions
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

/* Opens, does an empty piece of work that may change any memory, and closes. */
#define LOOP(name, open, close)                \
    static void name(uint64_t count) {         \
        for (uint64_t i = 0; i < count; i++) { \
            open;                              \
            __asm__ volatile("" ::: "memory"); \
            close;                             \
        }                                      \
    }

struct loop {
    const char *name;
    void (*run)(uint64_t count);
};

static double nanoseconds(const struct loop *loop, uint64_t count) {
    const double start = now_ns();
    loop->run(count);
    return now_ns() - start;
}

/* The loops end with one that has no name. */
static int measure(const struct loop *loop, int count, char **arguments) {
    if (count < 3) return 2;
    while (loop->name && strcmp(loop->name, arguments[2]) != 0) loop++;
    if (!loop->name) return 2;
    if (strcmp(arguments[1], "first") == 0) return printf("%.0f\n", nanoseconds(loop, 1)) < 0;
    if (strcmp(arguments[1], "repeat") == 0 && count == 4) {
        loop->run(strtoull(arguments[3], NULL, 10));
        return 0;
    }
    for (unsigned long long turns; scanf("%llu", &turns) == 1; fflush(stdout)) {
        printf("%.0f\n", nanoseconds(loop, turns));
    }
    return 0;
}
