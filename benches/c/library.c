/* rangemark's C API, through the shared library. */
#include <rangemark.h>

#include "loop.h"

LOOP(literal, rangemark_push("step"), rangemark_pop())

int main(int count, char **arguments) {
    return measure((const struct loop[]){{"literal", literal}, {0}}, count, arguments);
}
