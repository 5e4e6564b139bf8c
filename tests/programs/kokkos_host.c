/* Plays a recent Kokkos on a GPU, for the hooks that Debian's Kokkos never calls.
 *
 * usage: kokkos_host TOOL hooks|window|misuse|leak [TOOL ARGUMENTS]
 */
#include <assert.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct space {
    char name[64];
};

struct actions {
    void (*fence)(uint32_t);
    void *unused[31];
};

static void *tool;

static void *find(const char *name) {
    void *hook = dlsym(tool, name);
    assert(hook);
    return hook;
}

#define HOOK(name, ...) ((void (*)(__VA_ARGS__))find("kokkosp_" #name))
#define BEGIN(kind, name, id) HOOK(begin_##kind, const char *, uint32_t, uint64_t *)(name, GPU, id)
#define END(kind, id) HOOK(end_##kind, uint64_t)(id)
#define MEMORY(verb, where, label, bytes) \
    HOOK(verb##_data, struct space, const char *, void *, uint64_t)(where, label, NULL, bytes)
#define SECTION(verb, id) HOOK(verb##_profile_section, uint32_t)(id)

/* CUDA, device 1, instance 1. */
static const uint32_t GPU = 2u << 24 | 1u << 17 | 1u;
static const struct space host = {"Host"}, cuda = {"Cuda"};

static void fence(const char *name) {
    uint64_t id;
    BEGIN(fence, name, &id);
    END(fence, id);
}

static void fence_for_the_tool(uint32_t device) {
    (void)device;
    fence("asked for by the tool");
    HOOK(profile_event, const char *)("waited");
}

static void hooks(void) {
    uint64_t kernel;
    HOOK(push_profile_region, const char *)("region");
    fence("Kokkos::Tools::invoke_kokkosp_callback: Kokkos Profile Tool Fence");
    BEGIN(parallel_for, "axpy", &kernel);
    fence("inner");
    END(parallel_for, kernel);

    MEMORY(allocate, cuda, "a", 5000000000);
    MEMORY(allocate, host, "b", 8);
    HOOK(begin_deep_copy, struct space, const char *, void *, struct space, const char *, void *,
         uint64_t)(cuda, "a", NULL, host, "b", NULL, 8);
    fence("copy");
    HOOK(end_deep_copy, void)();
    HOOK(dual_view_modify, const char *, void *, bool)("v", NULL, false);
    HOOK(dual_view_sync, const char *, void *, bool)("v", NULL, true);
    MEMORY(deallocate, cuda, "a", 5000000000);

    uint32_t one, two;
    HOOK(create_profile_section, const char *, uint32_t *)("one", &one);
    HOOK(create_profile_section, const char *, uint32_t *)("two", &two);
    SECTION(start, one);
    SECTION(start, two);
    SECTION(stop, one);
    SECTION(start, one);
    SECTION(destroy, one);
    /* The region and a section are left for finalize. */
}

/* A capture window, with a region, a view and a section from before it. */
static void window(void) {
    uint64_t kernel;
    uint32_t section;
    HOOK(push_profile_region, const char *)("before");
    MEMORY(allocate, cuda, "a", 100);
    HOOK(create_profile_section, const char *, uint32_t *)("section", &section);
    ((void (*)(void))find("rangemark_capture_start"))();
    SECTION(start, section);
    HOOK(pop_profile_region, void)();
    MEMORY(allocate, cuda, "b", 8);
    BEGIN(parallel_for, "across", &kernel);
    ((void (*)(void))find("rangemark_capture_stop"))();
    END(parallel_for, kernel);
    SECTION(stop, section);
    MEMORY(deallocate, cuda, "a", 100);
}

static void misuse(void) {
    uint64_t kernel;
    ((void (*)(const char *))find("rangemark_push"))("not Kokkos's");
    HOOK(pop_profile_region, void)();
    HOOK(end_deep_copy, void)();
    BEGIN(parallel_scan, NULL, &kernel);
    BEGIN(parallel_scan, "no place for the id", NULL);
    END(parallel_scan, kernel + 100);
    END(parallel_scan, kernel);
    END(parallel_scan, kernel);
    SECTION(start, 12345);
    HOOK(create_profile_section, const char *, uint32_t *)(NULL, NULL);
    HOOK(declare_metadata, const char *, const char *)(NULL, "\xff");

    struct space unended;
    memset(&unended, 's', sizeof unended);
    MEMORY(deallocate, unended, "\xff", 8);
    ((void (*)(void))find("rangemark_pop"))();
}

static void leak(void) {
    uint32_t id;
    HOOK(profile_event, const char *)("begun");
    for (int i = 0; i <= 16384; i++) HOOK(create_profile_section, const char *, uint32_t *)("s", &id);
    for (int i = 0; i < 3; i++) SECTION(start, id), SECTION(stop, id);
}

int main(int argc, char **argv) {
    tool = argc > 2 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    assert(tool);
    bool settings[256] = {true};
    HOOK(init_library, int, uint64_t, uint32_t, void *)(0, 20240906, 0, NULL);
    HOOK(request_tool_settings, uint32_t, bool *)(1, settings);
    HOOK(provide_tool_programming_interface, uint32_t, struct actions)
    (1, (struct actions){fence_for_the_tool, {0}});
    for (int twice = 0; twice < 2; twice++) HOOK(parse_args, int, char **)(argc - 3, argv + 3);
    printf("global fencing %d\n", settings[0]);
    fflush(stdout);

    if (!strcmp(argv[2], "hooks")) hooks();
    if (!strcmp(argv[2], "window")) window();
    if (!strcmp(argv[2], "misuse")) misuse();
    if (!strcmp(argv[2], "leak")) leak();
    HOOK(finalize_library, void)();
    return 0;
}
