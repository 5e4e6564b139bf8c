/* A Kokkos tool that logs its calls, and aborts where one of the official tools crashes: at a call
 * before init or after finalize, two calls at once, a surplus pop, more than 512 regions, and a
 * region that is open at the end. With -DBARE it has only the region hooks, and with -DUNLINKED it
 * lacks a symbol. With -DMPI it comes with an MPI, which must be running at its start and its end.
 * The variable STANDIN_MPI says whether that is "running" or has "ended".
 */
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "log.h"

static atomic_int callers;
static int is_running, depth;

#define CALL(...)                           \
    REQUIRE(callers++ == 0 && is_running);  \
    log_call("kokkos", __VA_ARGS__);        \
    callers--

#ifdef BARE
__attribute__((constructor)) static void begin(void) { is_running = 1; }
#else
struct actions {
    void (*fence)(uint32_t);
    void *unused[31];
};

#ifdef MPI
static int mpi_is(const char *state) {
    return getenv("STANDIN_MPI") && !strcmp(getenv("STANDIN_MPI"), state);
}

int PMPI_Initialized(int *answer) { return *answer = mpi_is("running") || mpi_is("ended"), 0; }
int PMPI_Finalized(int *answer) { return *answer = mpi_is("ended"), 0; }
#else
#define mpi_is(state) 1
#endif

void kokkosp_init_library(int sequence, uint64_t version, uint32_t devices, const void *info) {
    REQUIRE(!is_running++ && !devices && !info && mpi_is("running"));
    CALL("init %d %lu", sequence, version);
}

void kokkosp_finalize_library(void) {
    REQUIRE(mpi_is("running"));
    REQUIRE(depth == 0);
    CALL("finalize");
    is_running = 0;
}

void kokkosp_request_tool_settings(uint32_t count, char *settings) {
    settings[255] = 0;
    CALL("settings %u", count);
}

void kokkosp_provide_tool_programming_interface(uint32_t count, struct actions actions) {
    actions.fence(0);
    CALL("interface %u", count);
}

void kokkosp_parse_args(int count, char **arguments) {
    REQUIRE(!arguments[count]);
    for (int i = 0; i < count; i++) {
        CALL("argument %s", arguments[i]);
    }
}

/* The event "stall" makes a file of that name, and lasts until that is removed. */
void kokkosp_profile_event(const char *name) {
    CALL("mark %s", name);
    if (strcmp(name, "stall")) return;
    close(creat(name, 0600));
    while (!access(name, F_OK)) usleep(1000);
}

void kokkosp_declare_metadata(const char *key, const char *text) { CALL("metadata %s=%s", key, text); }

/* Ids go down from the largest, so all of their 32 bits matter. */
void kokkosp_create_profile_section(const char *name, uint32_t *id) {
    static uint32_t last;
    *id = --last;
    CALL("create %u %s", ~*id, name);
}

void kokkosp_start_profile_section(uint32_t id) { CALL("start %u", ~id); }
void kokkosp_stop_profile_section(uint32_t id) { CALL("end %u", ~id); }
void kokkosp_destroy_profile_section(uint32_t id) { CALL("destroy %u", ~id); }
#endif

void kokkosp_push_profile_region(const char *name) {
#ifdef UNLINKED
    void defined_nowhere(void);
    defined_nowhere();
#endif
    REQUIRE(name && ++depth <= 512);
    CALL("push %s", name);
}

void kokkosp_pop_profile_region(void) {
    REQUIRE(depth-- > 0);
    CALL("pop");
}
