/* Preloaded, it makes the MPI interposer believe that it is pid 4242 on a host of its own, numbered
 * STANDIN_HOST. Each host has been up 100 s longer than the last, and its time is 5 s ahead. MPI
 * itself is told the truth. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static int is_interposer(const void *caller) {
    Dl_info info;
    return dladdr(caller, &info) && strstr(info.dli_fname, "librangemark_mpi");
}

#define IS_FOOLED is_interposer(__builtin_return_address(0))

static int host(void) { return atoi(getenv("STANDIN_HOST")); }

pid_t getpid(void) { return IS_FOOLED ? 4242 : (pid_t)syscall(SYS_getpid); }

int gethostname(char *name, size_t room) {
    struct utsname real;
    uname(&real);
    if (IS_FOOLED) snprintf(real.nodename, sizeof real.nodename, "node%d", host());
    return snprintf(name, room, "%s", real.nodename) < (int)room ? 0 : -1;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    const int is_fooled = IS_FOOLED, result = (int)syscall(SYS_clock_gettime, clock, now);
    if (is_fooled) now->tv_sec += host() * (clock == CLOCK_REALTIME ? 5 : 100);
    return result;
}
