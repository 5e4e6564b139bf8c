/* Calls ROCTX itself, as RAJA does. With OURS, it has ranges of rangemark's between those. */
#include <stdint.h>
#include <stdio.h>

#ifndef OURS
#define RANGEMARK_DISABLE
#endif
#include <rangemark.h>

int roctxRangePushA(const char *name);
int roctxRangePop(void);
void roctxMarkA(const char *name);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);

int main(void) {
    const uint64_t request = roctxRangeStartA("request");
    const int outer = roctxRangePushA("outer");
    rangemark_push("ours");
    const int inner = roctxRangePushA("inner");
    roctxMarkA("half");
    const int popped = roctxRangePop();
    rangemark_pop();
    printf("%d %d %d %d\n", outer, inner, popped, roctxRangePop());
    roctxRangeStop(request);
    return 0;
}
