/* Uses the stand-in for the CUDA driver, in the way that its argument names. */
#include <poll.h>
#include <pthread.h>
#include <rangemark.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../standins/cuda_driver.h"

int cuInit(unsigned flags);

#define CALL(function, ...)                                         \
    standin_call(function, (const struct work[]){__VA_ARGS__},      \
                 sizeof((const struct work[]){__VA_ARGS__}) / sizeof(struct work))

static void launch(const char *name, uint64_t duration_ns) {
    CALL("cuLaunchKernel", {KERNEL, name, 0, 7, duration_ns, 0});
}

static void synchronize(void) { standin_call("cuStreamSynchronize", NULL, 0); }

static void everything(void) {
    CALL("cuMemcpyHtoD_v2", {TO_DEVICE, NULL, 0, 7, 100, 5000000000});
    CALL("cuMemsetD8Async", {SET, NULL, 0, 7, 200, 64});
    launch("_ZN6solver4axpyIfLi4EEEvPT_i", 300);
    CALL("cuLaunchKernelEx_ptsz", {KERNEL, "f", 1, 13, 400, 0});
    CALL("cuGraphLaunch", {KERNEL, "_Z5firstv", 0, 8, 500, 0}, {KERNEL, "_Zbroken", 0, 9, 600, 0});
    CALL("cuMemcpyPeerAsync", {TO_PEER, NULL, 1, 13, 700, 128});
    CALL("cuMemcpyDtoHAsync_v2", {TO_HOST, NULL, 0, 7, 800, 4});
    standin_call("cuLaunchHostFunc", NULL, 0);
    standin_call("cuMemAlloc_v2", NULL, 0);
    standin_call("cuGraphAddMemcpyNode", NULL, 0);
    synchronize();
}

static void paused(void) {
    launch("before", 100);
    rangemark_pause();
    launch("during", 100);
    synchronize();
    rangemark_resume();
    launch("after", 100);
    rangemark_pause();
}

static void window(void) {
    launch("before", 100);
    rangemark_capture_start();
    launch("during", 100);
    rangemark_capture_stop();
    launch("after", 100);
    synchronize();
}

static void windows(void) {
    window();
    window();
}

static void *flicker(void *is_done) {
    while (!atomic_load((atomic_bool *)is_done)) {
        rangemark_capture_start();
        rangemark_capture_stop();
    }
    return NULL;
}

/* Windows open and close in the middle of launches. */
static void flickers(void) {
    atomic_bool is_done = false;
    pthread_t thread;
    if (pthread_create(&thread, NULL, flicker, &is_done)) abort();
    for (int i = 0; i < 20000; i++) launch("any", 100);
    atomic_store(&is_done, true);
    if (pthread_join(thread, NULL)) abort();
    window();
}

/* Says that it has started, and launches until stdin closes. */
static void serves(void) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (write(STDOUT_FILENO, "\n", 1) != 1) abort();
    while (poll(&input, 1, 1) == 0) launch("request", 100);
}

static void migrates(void) {
    CALL("cuLaunchKernel", {KERNEL, "touch", 0, 7, 100, 0}, {MIGRATION, NULL, 0, 7, 900, 4096});
}

static void forks(void) {
    int status;
    launch("before", 100);
    if (fork() == 0) exit(0);
    if (wait(&status) < 0 || status != 0) abort();
    launch("after", 100);
}

static void loses(void) {
    launch("kept", 100);
    CALL("cuGraphLaunch", {LOST, NULL, 0, 7, 100, 0}, {LOST, NULL, 0, 7, 100, 0});
    launch("unfinished", 0);
}

static void killed(void) {
    for (int i = 0; i < 1500; i++) launch("early", 100);
    sleep(2);
    raise(SIGKILL);
}

static void *backward(void *unused) {
    launch("gradient", 6000000);
    return unused;
}

/* As in PyTorch, another thread launches the backward pass, and a later range does the waiting. */
static void trains(void) {
    for (int step = 0; step < 3; step++) {
        pthread_t thread;
        rangemark_push("forward");
        launch("layer", 3000000);
        rangemark_pop();
        rangemark_push("backward");
        if (pthread_create(&thread, NULL, backward, NULL) || pthread_join(thread, NULL)) abort();
        rangemark_pop();
        rangemark_push("log");
        synchronize();
        rangemark_pop();
    }
}

/* Captures a graph whose nodes are in three ranges and in none, and replays it twice. */
static void graphs(void) {
    const struct work nodes[] = {
        {KERNEL, "attend", 0, NODE + 1, 1000, 0}, {TO_PEER, NULL, 0, NODE + 2, 200, 8},
        {SET, NULL, 0, NODE + 3, 30, 8},          {TO_HOST, NULL, 0, NODE + 4, 4, 8},
    };
    rangemark_push("capture");
    standin_call("cuStreamBeginCapture_v2", NULL, 0);
    rangemark_push("layer");
    rangemark_push("attention");
    standin_call("cuLaunchKernel", &nodes[0], 1);
    rangemark_pop();
    standin_call("cuMemcpyPeerAsync", &nodes[1], 1);
    rangemark_pop();
    rangemark_push("head");
    standin_call("cuMemsetD8Async", &nodes[2], 1);
    standin_call("cuMemcpyDtoHAsync_v2", &nodes[3], 1);
    rangemark_pop();
    standin_call("cuStreamEndCapture", NULL, 0);
    rangemark_push("instantiate");
    standin_call("cuGraphInstantiate", nodes, 4);
    rangemark_pop();
    rangemark_pop();
    for (int step = 0; step < 2; step++) {
        rangemark_push("replay");
        standin_call("cuGraphLaunch", nodes, 4);
        rangemark_pop();
    }
    synchronize();
}

int main(int count, char **arguments) {
#define SCENE(name) if (count == 2 && strcmp(arguments[1], #name) == 0) name()
    rangemark_push("main");
    if (cuInit(0) != 0) abort();
    SCENE(everything);
    SCENE(paused);
    SCENE(window);
    SCENE(windows);
    SCENE(flickers);
    SCENE(serves);
    SCENE(migrates);
    SCENE(forks);
    SCENE(loses);
    SCENE(killed);
    SCENE(trains);
    SCENE(graphs);
    rangemark_pop();
    return 0;
}
