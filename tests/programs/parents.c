/* Work on other threads, and scopes that go astray, in the way that its argument names. */
#include <pthread.h>
#include <rangemark.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assemble(bool is_stated) {
    rangemark_push("assemble");
    const uint64_t parent = rangemark_current();
#pragma omp parallel num_threads(4)
    {
        if (is_stated) rangemark_enter(parent);
        for (int i = 0; i < 10; i++) {
            rangemark_push("tile");
#pragma omp barrier
            usleep(1000);
            rangemark_pop();
        }
        if (is_stated) rangemark_leave();
    }
    rangemark_pop();
    rangemark_push("output");
    rangemark_pop();
}

static void inferred(void) { assemble(false); }

static void stated(void) { assemble(true); }

static void *close_moved(void *moved) {
    const uint64_t own = rangemark_open("innocent");
    rangemark_close(*(const uint64_t *)moved);
    usleep(20000);
    rangemark_close(own);
    return NULL;
}

static void stray(void) {
    pthread_t thread;
    uint64_t moved = rangemark_open("job");
    if (pthread_create(&thread, NULL, close_moved, &moved) || pthread_join(thread, NULL)) abort();
    rangemark_close(rangemark_open("after"));
}

static void named(void) {
    rangemark_push("step");
    rangemark_push("solve");
    rangemark_pop_named("step");
    rangemark_push("checkpoint");
    rangemark_pop_named("step");
    rangemark_pop_named("checkpoint");
}

int main(int count, char **arguments) {
#define SCENE(name) if (count == 2 && strcmp(arguments[1], #name) == 0) name()
    SCENE(inferred);
    SCENE(stated);
    SCENE(stray);
    SCENE(named);
    return 0;
}
