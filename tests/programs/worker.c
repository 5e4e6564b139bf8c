/* Annotates on workers before the main thread does.
 *
 * usage: worker [team|detached]
 */
#include <pthread.h>
#include <rangemark.h>
#include <string.h>

enum { TEAM = 8 };
static pthread_barrier_t barrier;

static void *work(void *name) {
    rangemark_push(name);
    rangemark_pop();
    return NULL;
}

static void *work_in_team(void *name) {
    pthread_barrier_wait(&barrier);
    return work(name);
}

int main(int argc, char **argv) {
    pthread_t threads[TEAM];
    const char *scene = argc > 1 ? argv[1] : "";
    if (!strcmp(scene, "team")) {
        /* As an OpenMP parallel region does. */
        pthread_barrier_init(&barrier, NULL, TEAM);
        for (int i = 1; i < TEAM; i++) pthread_create(&threads[i], NULL, work_in_team, "chunk");
        work_in_team("chunk");
        for (int i = 1; i < TEAM; i++) pthread_join(threads[i], NULL);
        return 0;
    }
    pthread_create(threads, NULL, work, "early");
    if (!strcmp(scene, "detached")) pthread_exit(NULL);
    pthread_join(threads[0], NULL);
    rangemark_push("main");
    pthread_create(threads, NULL, work, "late");
    pthread_join(threads[0], NULL);
    rangemark_pop();
    return 0;
}
