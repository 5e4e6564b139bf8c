/* rangemark: profiling annotations for Nsight, rocprof, Caliper and Perfetto. C99.
 *
 *     rangemark_push("solve");
 *     rangemark_pop();
 *
 * Link with -lrangemark, or define RANGEMARK_DISABLE to compile every call to nothing.
 *
 * Any function may be called from any thread, and leaves errno alone. Strings are UTF-8, and need
 * last only for the call. Any pointer may be NULL. An invalid handle or a surplus pop is ignored,
 * and reported once on stderr.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef RANGEMARK_H
#define RANGEMARK_H

#include <stddef.h>
#include <stdint.h>

/* Names that end in an underscore are private. */

/* With noplt, calls go straight through the GOT, which saves a jump. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define RANGEMARK_API __attribute__((visibility("default"), noplt))
#elif __has_attribute(visibility)
#define RANGEMARK_API __attribute__((visibility("default")))
#endif
#endif
#ifndef RANGEMARK_API
#define RANGEMARK_API
#endif

/* Not static where that can be helped, since the program's own inline functions could not call them. */
#if defined(__GNUC__) && defined(__cplusplus)
#define RANGEMARK_INLINE_ inline __attribute__((always_inline))
#elif defined(__GNUC__)
#define RANGEMARK_INLINE_ extern __inline__ __attribute__((always_inline, gnu_inline))
#else
#define RANGEMARK_INLINE_ static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Values for payload_type, which say which member of payload is set. */
enum {
    RANGEMARK_PAYLOAD_NONE = 0,
    RANGEMARK_PAYLOAD_U64 = 1,
    RANGEMARK_PAYLOAD_I64 = 2,
    RANGEMARK_PAYLOAD_F64 = 3,
    RANGEMARK_PAYLOAD_U32 = 4,
    RANGEMARK_PAYLOAD_I32 = 5,
    RANGEMARK_PAYLOAD_F32 = 6
};

/* Values for a field's type. */
enum {
    RANGEMARK_FIELD_INT = 1,
    RANGEMARK_FIELD_UINT = 2,
    RANGEMARK_FIELD_FLOAT = 3,
    RANGEMARK_FIELD_BOOL = 4, /* in i64 */
    RANGEMARK_FIELD_TEXT = 5
};

/* A named value on a range or a mark, which leaves its name alone. An event keeps 16 fields, and
 * 256 bytes of each name and text.
 */
typedef struct rangemark_field {
    const char *name;
    int32_t type;
    uint32_t text_length; /* in bytes; with 0, a NUL must end the text */
    union {
        int64_t i64;
        uint64_t u64;
        double f64;
        const char *text;
    } value;
} rangemark_field;

#define RANGEMARK_MAKE_(function, parameter, type, member)                          \
    RANGEMARK_INLINE_ rangemark_field function(const char *name, parameter value) { \
        rangemark_field field = {name, RANGEMARK_FIELD_##type, 0, {0}};             \
        field.value.member = value;                                                 \
        return field;                                                               \
    }
/* Each makes a field from a name and a value, as in rangemark_int("status", 500). It holds the
 * pointers, and no copy of the strings.
 */
RANGEMARK_MAKE_(rangemark_int, int64_t, INT, i64)
RANGEMARK_MAKE_(rangemark_uint, uint64_t, UINT, u64)
RANGEMARK_MAKE_(rangemark_float, double, FLOAT, f64)
RANGEMARK_MAKE_(rangemark_bool, int64_t, BOOL, i64)
RANGEMARK_MAKE_(rangemark_text, const char *, TEXT, text)
#undef RANGEMARK_MAKE_

/* What the functions that end in _with take. Start from RANGEMARK_ATTRIBUTES; zero means "not set".
 * Later versions may add members at the end: the library reads no more than size bytes.
 */
typedef struct rangemark_attributes {
    uint32_t size;        /* sizeof(rangemark_attributes) */
    uint32_t domain;      /* from rangemark_domain */
    uint32_t category;    /* from rangemark_category */
    uint32_t color;       /* 0xAARRGGBB, or from rangemark_color */
    uint32_t name_length; /* in bytes; with 0, a NUL must end the name */
    int32_t payload_type;
    union {
        uint64_t u64;
        int64_t i64;
        double f64;
        uint32_t u32;
        int32_t i32;
        float f32;
    } payload;
    const rangemark_field *fields;
    const char *file;     /* with function and line, the place in the source code */
    const char *function;
    uint32_t field_count;
    uint32_t line;
} rangemark_attributes;

#ifdef __cplusplus
#define RANGEMARK_NULL_ {}
#else
#define RANGEMARK_NULL_ NULL
#endif
#define RANGEMARK_AT_(file, function, line) \
    {sizeof(rangemark_attributes), 0, 0, 0, 0, 0, {0}, RANGEMARK_NULL_, file, function, 0, line}
#define RANGEMARK_ATTRIBUTES RANGEMARK_AT_(RANGEMARK_NULL_, RANGEMARK_NULL_, 0)
/* The same inside a function, with the place where it is written. */
#define RANGEMARK_HERE RANGEMARK_AT_(__FILE__, __func__, __LINE__)

/* Opens a range on this thread. */
RANGEMARK_API void rangemark_push(const char *name);
RANGEMARK_API void rangemark_push_with(const char *name, const rangemark_attributes *attributes);
/* Closes the range of this thread's latest unmatched push, whatever its domain. */
RANGEMARK_API void rangemark_pop(void);
/* Closes the range of the latest push that has this name. Later pushes have missed their pops, as
 * by an early return: they are closed too, and reported by name.
 */
RANGEMARK_API void rangemark_pop_named(const char *name);

/* Opens a range on this thread that no pop can close, for scope objects and cleanup handlers. */
RANGEMARK_API uint64_t rangemark_open(const char *name);
RANGEMARK_API uint64_t rangemark_open_with(const char *name, const rangemark_attributes *attributes);
/* Closes that range, on the same thread, with all that is still open inside it. 0 does nothing. */
RANGEMARK_API void rangemark_close(uint64_t scope);

/* For rangemark.hpp. */
RANGEMARK_API void rangemark_push_at_(const char *name, const char *file, const char *function, uint32_t line);
RANGEMARK_API uint64_t rangemark_open_at_(const char *name, const char *file, const char *function, uint32_t line);
RANGEMARK_API uint64_t rangemark_open_function_(const char *name, const char *signature, const char *variable, const rangemark_attributes *attributes);

/* Starts a range that may overlap others. At most 65536 can be open at once. */
RANGEMARK_API uint64_t rangemark_start(const char *name);
RANGEMARK_API uint64_t rangemark_start_with(const char *name, const rangemark_attributes *attributes);
/* Ends that range, on any thread. 0 does nothing. */
RANGEMARK_API void rangemark_end(uint64_t interval);

/* This thread's innermost open range, as the parent of work on other threads. It may be used on
 * any thread, also after the range has closed. 0 stands for no range.
 */
RANGEMARK_API uint64_t rangemark_current(void);
/* Makes this thread's next ranges children of parent, until the matching leave. */
RANGEMARK_API void rangemark_enter(uint64_t parent);
RANGEMARK_API void rangemark_leave(void);

/* Starts a call that can be suspended, and resumed on any thread, as a coroutine's or a fiber's can.
 * While it runs, it is an open range of that thread. It lies under parent, or for 0 under the
 * thread's innermost range. At most 65536 can be open at once.
 */
RANGEMARK_API uint64_t rangemark_call_start(const char *name, const rangemark_attributes *attributes, uint64_t parent);
/* Each does nothing for 0, or if the call is in that state already. */
RANGEMARK_API void rangemark_call_suspend(uint64_t call);
RANGEMARK_API void rangemark_call_resume(uint64_t call);
RANGEMARK_API void rangemark_call_end(uint64_t call);

/* Adds a field to a range that is open, or replaces the one with that name. The range is that of
 * this thread's latest unmatched push, or one from rangemark_open or rangemark_start.
 */
RANGEMARK_API void rangemark_record(rangemark_field field);
RANGEMARK_API void rangemark_record_scope(uint64_t scope, rangemark_field field);
RANGEMARK_API void rangemark_record_interval(uint64_t interval, rangemark_field field);

/* Marks an instant on this thread. */
RANGEMARK_API void rangemark_mark(const char *name);
RANGEMARK_API void rangemark_mark_with(const char *name, const rangemark_attributes *attributes);

/* Records a counter's value. With attributes, the value is the payload. */
RANGEMARK_API void rangemark_counter(const char *name, double value);
RANGEMARK_API void rangemark_counter_with(const char *name, const rangemark_attributes *attributes);

/* The handle of a domain, which is the same for the same name and is never freed. The default
 * domain is 0. This costs a hash of the name, so keep the result.
 */
RANGEMARK_API uint32_t rangemark_domain(const char *name);
/* The handle of a category, likewise. For an id of 0, a number is derived from the name. */
RANGEMARK_API uint32_t rangemark_category(uint32_t id, const char *name);
/* The colour with this CSS name or #rrggbb. An unknown one is white, and an empty one is 0. */
RANGEMARK_API uint32_t rangemark_color(const char *name);

/* Names this thread, this process, or the GPU with this index in the CUDA or HIP runtime. */
RANGEMARK_API void rangemark_name_thread(const char *name);
RANGEMARK_API void rangemark_name_process(const char *name);
RANGEMARK_API void rangemark_name_device(uint32_t device, const char *name);
/* Records a fact about the run, such as a version. */
RANGEMARK_API void rangemark_metadata(const char *key, const char *value);

/* Stops new events on every thread until the matching resume. Pauses nest. */
RANGEMARK_API void rangemark_pause(void);
RANGEMARK_API void rangemark_resume(void);

/* Opens and closes the part of the run to profile, for a profiler that was told to wait for it.
 * Windows nest, and may close on another thread.
 */
RANGEMARK_API void rangemark_capture_start(void);
RANGEMARK_API void rangemark_capture_stop(void);
/* Has every backend write out what it has buffered. This also happens at exit. */
RANGEMARK_API void rangemark_flush(void);

/* Makes NVTX and ROCTX stand down, for the profiler called name, until the release. */
RANGEMARK_API uint64_t rangemark_claim(const char *name);
RANGEMARK_API void rangemark_release(uint64_t claim);

/* Whether any backend has a listener, even if paused. Use it to skip building a name. It does not
 * change during a run, so it may guard a push and not its pop.
 */
RANGEMARK_API int rangemark_enabled(void);

/* Says for each backend whether it is on, and why. Like snprintf, it writes at most size bytes, a
 * final NUL included, and returns the length of the whole text.
 */
#ifndef RANGEMARK_DISABLE
RANGEMARK_API size_t rangemark_status(char *buffer, size_t size);
#else
static inline size_t rangemark_status(char *buffer, size_t size) {
    const char text[] = "rangemark: off: compiled with RANGEMARK_DISABLE";
    size_t at = 0;
    if (buffer && size) {
        for (; at + 1 < size && at + 1 < sizeof text; at++) buffer[at] = text[at];
        buffer[at] = 0;
    }
    return sizeof text - 1;
}
#endif

/* Once the library has found that nobody listens, the frequent calls cost one load and a branch. */
#if defined(__GNUC__) && !defined(RANGEMARK_DISABLE)
extern __attribute__((visibility("default"))) unsigned char rangemark_idle_;
#define RANGEMARK_IDLE_ __builtin_expect(__atomic_load_n(&rangemark_idle_, __ATOMIC_RELAXED), 1)
#define RANGEMARK_CALL_(name, parameters, arguments) \
    RANGEMARK_INLINE_ void name##_ parameters { if (!RANGEMARK_IDLE_) name arguments; }
#define RANGEMARK_ASK_(type, name, parameters, arguments) \
    RANGEMARK_INLINE_ type name##_ parameters { return RANGEMARK_IDLE_ ? 0 : name arguments; }
RANGEMARK_CALL_(rangemark_push, (const char *n), (n))
RANGEMARK_CALL_(rangemark_push_with, (const char *n, const rangemark_attributes *a), (n, a))
RANGEMARK_CALL_(rangemark_pop, (void), ())
RANGEMARK_CALL_(rangemark_pop_named, (const char *n), (n))
RANGEMARK_ASK_(uint64_t, rangemark_current, (void), ())
RANGEMARK_CALL_(rangemark_enter, (uint64_t id), (id))
RANGEMARK_CALL_(rangemark_leave, (void), ())
RANGEMARK_ASK_(uint64_t, rangemark_call_start, (const char *n, const rangemark_attributes *a, uint64_t id), (n, a, id))
RANGEMARK_CALL_(rangemark_call_suspend, (uint64_t id), (id))
RANGEMARK_CALL_(rangemark_call_resume, (uint64_t id), (id))
RANGEMARK_CALL_(rangemark_call_end, (uint64_t id), (id))
RANGEMARK_ASK_(uint64_t, rangemark_open, (const char *n), (n))
RANGEMARK_ASK_(uint64_t, rangemark_open_with, (const char *n, const rangemark_attributes *a), (n, a))
RANGEMARK_CALL_(rangemark_close, (uint64_t id), (id))
RANGEMARK_ASK_(uint64_t, rangemark_start, (const char *n), (n))
RANGEMARK_ASK_(uint64_t, rangemark_start_with, (const char *n, const rangemark_attributes *a), (n, a))
RANGEMARK_CALL_(rangemark_end, (uint64_t id), (id))
RANGEMARK_CALL_(rangemark_record, (rangemark_field f), (f))
RANGEMARK_CALL_(rangemark_record_scope, (uint64_t id, rangemark_field f), (id, f))
RANGEMARK_CALL_(rangemark_record_interval, (uint64_t id, rangemark_field f), (id, f))
RANGEMARK_CALL_(rangemark_mark, (const char *n), (n))
RANGEMARK_CALL_(rangemark_mark_with, (const char *n, const rangemark_attributes *a), (n, a))
RANGEMARK_CALL_(rangemark_counter, (const char *n, double v), (n, v))
RANGEMARK_CALL_(rangemark_counter_with, (const char *n, const rangemark_attributes *a), (n, a))
RANGEMARK_ASK_(int, rangemark_enabled, (void), ())
#define rangemark_push(...) rangemark_push_(__VA_ARGS__)
#define rangemark_push_with(...) rangemark_push_with_(__VA_ARGS__)
#define rangemark_pop() rangemark_pop_()
#define rangemark_current() rangemark_current_()
#define rangemark_leave() rangemark_leave_()
#define rangemark_pop_named(...) rangemark_pop_named_(__VA_ARGS__)
#define rangemark_enter(...) rangemark_enter_(__VA_ARGS__)
#define rangemark_call_start(...) rangemark_call_start_(__VA_ARGS__)
#define rangemark_call_suspend(...) rangemark_call_suspend_(__VA_ARGS__)
#define rangemark_call_resume(...) rangemark_call_resume_(__VA_ARGS__)
#define rangemark_call_end(...) rangemark_call_end_(__VA_ARGS__)
#define rangemark_open(...) rangemark_open_(__VA_ARGS__)
#define rangemark_open_with(...) rangemark_open_with_(__VA_ARGS__)
#define rangemark_close(...) rangemark_close_(__VA_ARGS__)
#define rangemark_start(...) rangemark_start_(__VA_ARGS__)
#define rangemark_start_with(...) rangemark_start_with_(__VA_ARGS__)
#define rangemark_end(...) rangemark_end_(__VA_ARGS__)
#define rangemark_record(...) rangemark_record_(__VA_ARGS__)
#define rangemark_record_scope(...) rangemark_record_scope_(__VA_ARGS__)
#define rangemark_record_interval(...) rangemark_record_interval_(__VA_ARGS__)
#define rangemark_mark(...) rangemark_mark_(__VA_ARGS__)
#define rangemark_mark_with(...) rangemark_mark_with_(__VA_ARGS__)
#define rangemark_counter(...) rangemark_counter_(__VA_ARGS__)
#define rangemark_counter_with(...) rangemark_counter_with_(__VA_ARGS__)
#define rangemark_enabled() rangemark_enabled_()
#endif

#undef RANGEMARK_API

#ifdef __cplusplus
}
#endif

/* Arguments are still type-checked and count as used, but are not evaluated. */
#ifdef RANGEMARK_DISABLE
#define RANGEMARK_SKIP_(call) (0 ? call : (void)0)
#define RANGEMARK_ZERO_(call) (0 ? call : 0)
#define rangemark_push(...) RANGEMARK_SKIP_(rangemark_push(__VA_ARGS__))
#define rangemark_push_with(...) RANGEMARK_SKIP_(rangemark_push_with(__VA_ARGS__))
#define rangemark_pop() RANGEMARK_SKIP_(rangemark_pop())
#define rangemark_current() RANGEMARK_ZERO_(rangemark_current())
#define rangemark_leave() RANGEMARK_SKIP_(rangemark_leave())
#define rangemark_call_start(...) RANGEMARK_ZERO_(rangemark_call_start(__VA_ARGS__))
#define rangemark_pop_named(...) RANGEMARK_SKIP_(rangemark_pop_named(__VA_ARGS__))
#define rangemark_enter(...) RANGEMARK_SKIP_(rangemark_enter(__VA_ARGS__))
#define rangemark_call_suspend(...) RANGEMARK_SKIP_(rangemark_call_suspend(__VA_ARGS__))
#define rangemark_call_resume(...) RANGEMARK_SKIP_(rangemark_call_resume(__VA_ARGS__))
#define rangemark_call_end(...) RANGEMARK_SKIP_(rangemark_call_end(__VA_ARGS__))
#define rangemark_open(...) RANGEMARK_ZERO_(rangemark_open(__VA_ARGS__))
#define rangemark_open_with(...) RANGEMARK_ZERO_(rangemark_open_with(__VA_ARGS__))
#define rangemark_close(...) RANGEMARK_SKIP_(rangemark_close(__VA_ARGS__))
#define rangemark_push_at_(...) RANGEMARK_SKIP_(rangemark_push_at_(__VA_ARGS__))
#define rangemark_open_at_(...) RANGEMARK_ZERO_(rangemark_open_at_(__VA_ARGS__))
#define rangemark_open_function_(...) RANGEMARK_ZERO_(rangemark_open_function_(__VA_ARGS__))
#define rangemark_start(...) RANGEMARK_ZERO_(rangemark_start(__VA_ARGS__))
#define rangemark_start_with(...) RANGEMARK_ZERO_(rangemark_start_with(__VA_ARGS__))
#define rangemark_end(...) RANGEMARK_SKIP_(rangemark_end(__VA_ARGS__))
#define rangemark_record(...) RANGEMARK_SKIP_(rangemark_record(__VA_ARGS__))
#define rangemark_record_scope(...) RANGEMARK_SKIP_(rangemark_record_scope(__VA_ARGS__))
#define rangemark_record_interval(...) RANGEMARK_SKIP_(rangemark_record_interval(__VA_ARGS__))
#define rangemark_mark(...) RANGEMARK_SKIP_(rangemark_mark(__VA_ARGS__))
#define rangemark_mark_with(...) RANGEMARK_SKIP_(rangemark_mark_with(__VA_ARGS__))
#define rangemark_counter(...) RANGEMARK_SKIP_(rangemark_counter(__VA_ARGS__))
#define rangemark_counter_with(...) RANGEMARK_SKIP_(rangemark_counter_with(__VA_ARGS__))
#define rangemark_domain(...) RANGEMARK_ZERO_(rangemark_domain(__VA_ARGS__))
#define rangemark_category(...) RANGEMARK_ZERO_(rangemark_category(__VA_ARGS__))
#define rangemark_color(...) RANGEMARK_ZERO_(rangemark_color(__VA_ARGS__))
#define rangemark_name_thread(...) RANGEMARK_SKIP_(rangemark_name_thread(__VA_ARGS__))
#define rangemark_name_process(...) RANGEMARK_SKIP_(rangemark_name_process(__VA_ARGS__))
#define rangemark_name_device(...) RANGEMARK_SKIP_(rangemark_name_device(__VA_ARGS__))
#define rangemark_metadata(...) RANGEMARK_SKIP_(rangemark_metadata(__VA_ARGS__))
#define rangemark_pause() RANGEMARK_SKIP_(rangemark_pause())
#define rangemark_resume() RANGEMARK_SKIP_(rangemark_resume())
#define rangemark_capture_start() RANGEMARK_SKIP_(rangemark_capture_start())
#define rangemark_capture_stop() RANGEMARK_SKIP_(rangemark_capture_stop())
#define rangemark_flush() RANGEMARK_SKIP_(rangemark_flush())
#define rangemark_claim(...) RANGEMARK_ZERO_(rangemark_claim(__VA_ARGS__))
#define rangemark_release(...) RANGEMARK_SKIP_(rangemark_release(__VA_ARGS__))
#define rangemark_enabled() RANGEMARK_ZERO_(rangemark_enabled())
#endif

#endif
