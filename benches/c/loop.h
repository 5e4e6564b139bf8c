/* Times loops in a C program of their own, since a call from an executable into a tool costs more
 * than one between two shared libraries. The method is that of the criterion benchmark.
 *
 *     PROGRAM LOOP SAMPLES SECONDS  prints a line for each sample, as that benchmark does
 *     PROGRAM first LOOP            prints the nanoseconds of the first turn
 *     PROGRAM repeat LOOP TURNS     only runs the loop, for counting its instructions
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"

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
    const int only_first = count == 3 && strcmp(arguments[1], "first") == 0;
    if (count != 4 && !only_first) return 2;
    const int only_repeat = strcmp(arguments[1], "repeat") == 0;
    while (loop->name && strcmp(loop->name, arguments[1 + only_first + only_repeat]) != 0) loop++;
    if (!loop->name) return 2;
    if (only_repeat) {
        loop->run(strtoull(arguments[3], NULL, 10));
        return 0;
    }
    const double first = nanoseconds(loop, 1);
    if (only_first) return printf("%f\n", first) < 0;

    const int samples = atoi(arguments[2]);
    const double each = strtod(arguments[3], NULL) * 1e9 / samples;
    uint64_t turns = 1000;
    while (nanoseconds(loop, turns) < each * 2 / 3) turns *= 2;
    for (int sample = 0; sample < samples; sample++) {
        const double before = probe(), time = nanoseconds(loop, turns), after = probe();
        printf("%f %f\n", time / (double)turns, greater(before, after));
    }
    return 0;
}
