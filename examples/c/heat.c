/* Heat spreads along a rod, with ranges in a domain of its own.
 *
 *     cc heat.c -o heat $(pkg-config --cflags --libs rangemark)
 */
#include <rangemark.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 100000, STEPS = 3 };

static double rod[CELLS], next[CELLS];

int main(void) {
    rangemark_attributes stencil = RANGEMARK_ATTRIBUTES;
    stencil.domain = rangemark_domain("heat");
    stencil.color = rangemark_color("orange");
    stencil.payload_type = RANGEMARK_PAYLOAD_I32;

    rangemark_name_thread("solver");
    rod[CELLS / 2] = 1000;
    for (int step = 0; step < STEPS; step++) {
        rangemark_push("step");

        stencil.payload.i32 = step;
        rangemark_push_with("stencil", &stencil);
        for (int i = 1; i < CELLS - 1; i++) next[i] = (rod[i - 1] + 2 * rod[i] + rod[i + 1]) / 4;
        rangemark_pop();

        memcpy(rod, next, sizeof rod);
        rangemark_counter("peak", rod[CELLS / 2]);
        rangemark_pop();
    }
    printf("peak %g\n", rod[CELLS / 2]);
    return 0;
}
