/* Programs that a recorder could harm. The first argument names one. */
#define _GNU_SOURCE
#include <glob.h>
#include <pthread.h>
#include <rangemark.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static void ranges(const char *name, int count) {
    for (int i = 0; i < count; i++) {
        rangemark_push(name);
        rangemark_pop();
    }
}

/* The recorder looks at its file and at the handler of SIGBUS every 10 ms. */
static void let_it_look(void) {
    usleep(30000);
    ranges("look", 1);
}

static void truncate_traces(off_t size) {
    glob_t found;
    if (glob("traces/*", 0, NULL, &found) != 0) abort();
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (truncate(found.gl_pathv[i], size) != 0) abort();
}

static sigjmp_buf recovery;
static struct sigaction earlier;

static void recover(int signal) {
    siglongjmp(recovery, signal);
}

static void pass_on(int signal, siginfo_t *info, void *context) {
    if (write(1, "passed on\n", 10) < 0) abort();
    earlier.sa_sigaction(signal, info, context);
}

static void own_fault(void) {
    volatile char *page = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0);
    *page = 1;
}

/* Truncates its trace, and then gets a SIGBUS of its own in the `way` that is named. */
static void truncated(const char *way) {
    sigset_t all;
    sigfillset(&all);
    if (!strcmp(way, "blocked")) sigprocmask(SIG_BLOCK, &all, NULL);
    if (!strcmp(way, "handled first")) signal(SIGBUS, recover);
    rangemark_push("around");
    if (!strcmp(way, "handled later")) signal(SIGBUS, recover);
    struct sigaction chained = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
    if (!strcmp(way, "chained")) sigaction(SIGBUS, &chained, &earlier);
    let_it_look();
    ranges("before", 5000);
    truncate_traces(strcmp(way, "partly") ? 0 : 2048);
    ranges("between", 5000);
    let_it_look();
    ranges("after", 7);
    rangemark_pop();
    puts("alive");
    fflush(stdout);
    if (sigsetjmp(recovery, 1))
        puts("recovered");
    else if (!strcmp(way, "sent"))
        raise(SIGBUS);
    else if (strcmp(way, "blocked") && strcmp(way, "partly"))
        own_fault();
}

static int mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int byte; (byte = getc(maps)) != EOF;) lines += byte == '\n';
    fclose(maps);
    return lines;
}

static sem_t arrived, go_on;

static void *stay(void *unused) {
    rangemark_push("stay");
    sem_post(&arrived);
    sem_wait(&go_on);
    return unused;
}

/* Prints how many mappings so many live threads have, besides those of their stacks. */
static void crowd(int count) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, stay, NULL) != 0) abort();
        sem_wait(&arrived);
    }
    printf("%d\n", mappings() - 2 * count);
}

static void stop(int signal) {
    (void)signal;
    sem_post(&arrived);
    sem_wait(&go_on);
}

static void *flood(void *unused) {
    for (;;) ranges("flood", 1);
    return unused;
}

static void *newcomer(void *unused) {
    ranges("new", 1000);
    return unused;
}

/* Stops a busy thread again and again, and has others record meanwhile. */
static void stopped(int rounds) {
    pthread_t busy, next;
    signal(SIGUSR1, stop);
    ranges("first", 1);
    pthread_create(&busy, NULL, flood, NULL);
    usleep(100000);
    for (int i = 0; i < rounds; i++) {
        usleep(200 + rand() % 500);
        pthread_kill(busy, SIGUSR1);
        sem_wait(&arrived);
        pthread_create(&next, NULL, newcomer, NULL);
        pthread_join(next, NULL);
        sem_post(&go_on);
    }
}

static void on_fiber(void) {
    ranges("fiber", 1);
    rangemark_mark("fiber");
}

/* Makes its first annotations on a stack of this size. */
static void fiber(size_t size) {
    static ucontext_t main_context, context;
    const size_t guard = 1 << 20;
    char *pages = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + guard, size, PROT_READ | PROT_WRITE);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = pages + guard, .ss_size = size};
    context.uc_link = &main_context;
    makecontext(&context, on_fiber, 0);
    swapcontext(&main_context, &context);
}

static atomic_int ticks;

static void tick(int signal) {
    (void)signal;
    rangemark_mark("tick");
    ticks++;
}

/* Prints how many marks a signal handler has made. */
static void interrupted(int flags) {
    struct sigaction action = {.sa_handler = tick, .sa_flags = flags};
    struct itimerval often = {{0, 500}, {0, 500}}, never = {{0, 0}, {0, 0}};
    ranges("first", 1);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    while (ticks < 100) ranges("work", 1);
    setitimer(ITIMER_REAL, &never, NULL);
    printf("%d\n", ticks);
}

/* Forks a worker that cannot make a file, as one cannot that has dropped its privileges. */
static void helpless_worker(void) {
    ranges("start", 1);
    if (fork() == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
        ranges("request", 1);
        _exit(0);
    }
    wait(NULL);
}

int main(int argc, char **argv) {
    const char *argument = argc > 2 ? argv[2] : "";
    sem_init(&arrived, 0, 0);
    sem_init(&go_on, 0, 0);
    if (!strcmp(argv[1], "truncated")) truncated(argument);
    if (!strcmp(argv[1], "crowd")) crowd(atoi(argument));
    if (!strcmp(argv[1], "stopped")) stopped(atoi(argument));
    if (!strcmp(argv[1], "fiber")) fiber((size_t)atoi(argument));
    if (!strcmp(argv[1], "interrupted")) interrupted(*argument ? SA_NODEFER : 0);
    if (!strcmp(argv[1], "helpless")) helpless_worker();
    return 0;
}
