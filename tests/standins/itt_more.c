/* The functions that Intel's reference collector lacks. It is linked with that collector, and is
 * compiled against Intel's header, so it checks our signatures and layouts.
 */
#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>

#include "log.h"

#define LOG(...) log_call("itt", __VA_ARGS__)

void __itt_thread_set_name(const char *name) { LOG("thread %s", name); }

void __itt_marker(const __itt_domain *domain, __itt_id id, __itt_string_handle *name, __itt_scope scope) {
    REQUIRE(!id.d1 && scope == __itt_marker_scope_thread);
    LOG("mark %s@%s", domain->nameA, name->strA);
}

/* A task belongs to the thread that began it. A region may end on any, and its id must exist. */
static _Thread_local int open_tasks;
static char exists[16];

void __itt_task_begin_overlapped(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    REQUIRE(id.d1 && !parent.d1);
    open_tasks++;
    LOG("start task %s@%s", domain->nameA, name->strA);
}

void __itt_task_end_overlapped(const __itt_domain *domain, __itt_id id) {
    REQUIRE(id.d1 && open_tasks-- > 0);
    LOG("end task %s", domain->nameA);
}

void __itt_id_create(const __itt_domain *domain, __itt_id id) { exists[id.d2 % 16] = domain != NULL; }

void __itt_id_destroy(const __itt_domain *domain, __itt_id id) {
    REQUIRE(domain && exists[id.d2 % 16]--);
}

void __itt_region_begin(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    REQUIRE(id.d1 && !parent.d1 && exists[id.d2 % 16]);
    LOG("start %s@%s %llu", domain->nameA, name->strA, id.d2);
}

void __itt_region_end(const __itt_domain *domain, __itt_id id) {
    REQUIRE(exists[id.d2 % 16]);
    LOG("end %s %llu", domain->nameA, id.d2);
}

void __itt_metadata_str_add(const __itt_domain *domain, __itt_id id, __itt_string_handle *key, const char *text, size_t length) {
    REQUIRE(domain);
    LOG("text %llu %s=%.*s", id.d2, key->strA, (int)length, text);
}
