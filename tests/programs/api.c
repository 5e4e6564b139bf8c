/* Uses the C API. The argument picks what it does. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Some libraries hide all that they do not export, and annotate in their headers. */
#pragma GCC visibility push(hidden)
#include <rangemark.h>
#pragma GCC visibility pop
inline void in_a_header(void) { rangemark_mark("inline"); }

static void *finish(void *request) {
    rangemark_name_thread("io");
    rangemark_end(*(uint64_t *)request);
    return NULL;
}

static void everything(void) {
    rangemark_attributes with = RANGEMARK_ATTRIBUTES;
    with.domain = rangemark_domain("dtFFT");
    with.category = rangemark_category(7, "io");
    with.color = rangemark_color("Red");
    with.payload_type = RANGEMARK_PAYLOAD_U64;
    with.payload.u64 = 42;
    assert(with.domain == rangemark_domain("dtFFT") && rangemark_domain("default") == 0);

    errno = EDOM;
    rangemark_push("step");
    rangemark_push_with("transpose", &with);
    rangemark_pop();
    rangemark_close(rangemark_open("scope"));
    rangemark_close(rangemark_open_with("scope", &with));
    rangemark_mark("checkpoint");
    rangemark_counter("depth", 1.5);
    with.category = with.color = 0;
    with.payload_type = RANGEMARK_PAYLOAD_I32;
    with.payload.i32 = -3;
    with.name_length = 4;
    rangemark_counter_with("loads", &with);
    rangemark_end(rangemark_start_with("waits", &with));
    rangemark_name_device(0, "rank 3");
    rangemark_name_process("solver");
    rangemark_metadata("mesh", "rod");
    assert(errno == EDOM);

    uint64_t request = rangemark_start("request");
    pthread_t thread;
    pthread_create(&thread, NULL, finish, &request);
    pthread_join(thread, NULL);

    rangemark_pause();
    rangemark_push("paused");
    rangemark_resume();
    rangemark_pop();
    const uint64_t claim = rangemark_claim("mine");
    rangemark_mark_with("claimed", NULL);
    rangemark_release(claim);
    rangemark_mark_with("released", NULL);
    rangemark_pop();

    char text[2048], cut[10];
    assert(rangemark_status(text, sizeof text) == rangemark_status(NULL, 0));
    assert(rangemark_status(cut, sizeof cut) == strlen(text) && strcmp(cut, "rangemark") == 0);
    printf("enabled %d\n%s\n", rangemark_enabled(), text);
}

static void names(void) {
    static char huge[1 << 20];
    memset(huge, 'x', sizeof huge - 1);
    const char *all[] = {NULL, "", "bad \xff\xfe", "\xf0\x9f\xa6\x80", "fifteen letters",
                         "sixteen letters.", "more than sixteen \xc3", huge};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        rangemark_push(all[i]);
        rangemark_mark(all[i]);
        rangemark_pop();
    }
    assert(!rangemark_domain(NULL) && !rangemark_category(0, NULL) && !rangemark_color(NULL));
    rangemark_name_thread("bad \xff");
    rangemark_name_device(1, NULL);
    rangemark_name_process(NULL);
    rangemark_metadata(NULL, NULL);
    rangemark_release(rangemark_claim(NULL));
}

static void misuse(void) {
    rangemark_pop();
    rangemark_pop();
    const uint64_t scope = rangemark_open("scope");
    rangemark_pop();
    rangemark_close(12345);

    rangemark_attributes with = RANGEMARK_ATTRIBUTES;
    with.domain = 77;
    with.category = UINT32_MAX;
    with.payload_type = 99;
    with.color = rangemark_color("reddish");
    rangemark_mark_with("bad handles", &with);

    const uint64_t first = rangemark_start("first");
    rangemark_end(first);
    const uint64_t second = rangemark_start("second");
    rangemark_end(first);
    rangemark_end(UINT64_MAX);
    rangemark_release(5);
    rangemark_mark("both are still open");
    rangemark_end(second);
    rangemark_close(scope);
    rangemark_close(scope);
    rangemark_resume();
}

/* As programs built with an earlier and a later header would. */
static void sizes(void) {
    struct {
        rangemark_attributes known;
        uint64_t later;
    } with = {RANGEMARK_ATTRIBUTES, UINT64_MAX};
    with.known.domain = rangemark_domain("d");
    with.known.color = 0xFF0000FF;
    with.known.payload_type = RANGEMARK_PAYLOAD_F32;
    with.known.payload.f32 = 0.5f;
    const uint32_t all[] = {0, 8, 24, sizeof with};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        with.known.size = all[i];
        rangemark_mark_with("m", &with.known);
    }
}

static void leak(void) {
    rangemark_pause();
    uint64_t last = 0;
    for (int i = 0; i < 65536; i++) last = rangemark_start("never ended");
    rangemark_resume();
    rangemark_end(rangemark_start("no room"));
    rangemark_end(last);
    rangemark_end(rangemark_start("room again"));
}

static void last_words(void) { rangemark_close(rangemark_open("at exit")); }

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    if (!strcmp(what, "everything")) everything();
    if (!strcmp(what, "names")) names();
    if (!strcmp(what, "misuse")) misuse();
    if (!strcmp(what, "sizes")) sizes();
    if (!strcmp(what, "leak")) leak();
    return strcmp(what, "exit") ? 0 : atexit(last_words);
}
