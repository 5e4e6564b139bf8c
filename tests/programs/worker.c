/* Annotates on a worker before the main thread does, and then on both. */
#include <pthread.h>
#include <rangemark.h>

static void *work(void *name) {
    rangemark_push(name);
    rangemark_pop();
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, "early");
    pthread_join(thread, NULL);
    rangemark_push("main");
    pthread_create(&thread, NULL, work, "late");
    pthread_join(thread, NULL);
    rangemark_pop();
    return 0;
}
