/* Tells whether the core is quiet, by timing a fixed piece of work that has no rangemark in it.
 *
 * benches/src/probe.rs must do the same work, since xtask compares the times of both.
 */
#include <stdio.h>
#include <time.h>

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double greater(double a, double b) { return a > b ? a : b; }

static double probe(void) {
    char text[16];
    const double start = now_ns();
    for (int number = 0; number < 3000; number++) {
        snprintf(text, sizeof text, "%d", number);
        __asm__ volatile("" ::"r"(text) : "memory");
    }
    return now_ns() - start;
}
