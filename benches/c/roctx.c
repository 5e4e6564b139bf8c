/* ROCTX called directly. */
#include "loop.h"

int roctxRangePushA(const char *name);
int roctxRangePop(void);

LOOP(literal, roctxRangePushA("step"), roctxRangePop())

int main(int count, char **arguments) {
    return measure((const struct loop[]){{"literal", literal}, {0}}, count, arguments);
}
