// rangemark for C++14, on top of rangemark.h, whose rules apply. Nothing here throws but status().
//
//     static const rangemark::Domain fft("dtFFT");
//
//     void transpose(std::size_t bytes) {
//         RANGEMARK_FUNCTION();
//         rangemark::Range pack("pack", fft, "red", rangemark::Payload(bytes));
//     }
//
// Text is a const char * or a std::string, and from C++17 on an annotation's name and a field's
// text may be a std::string_view. Nothing in the namespace detail is for programs to name.
//
// After its name, an annotation takes any of these options, in any order: a Domain, a Category,
// a Payload, a Color or a colour's name, and any number of Fields. It knows its own file and line.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef RANGEMARK_HPP
#define RANGEMARK_HPP

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#if __cplusplus >= 201703L
#include <string_view>
#endif

#include "rangemark.h"

namespace rangemark {
// Lets one program mix files that define RANGEMARK_DISABLE with files that do not.
#ifdef RANGEMARK_DISABLE
inline namespace disabled {
#else
inline namespace v1 {
#endif

namespace detail {
// A C string or a std::string, as an argument.
class String {
public:
    constexpr String(const char *text) noexcept : text_(text) {}
    String(const std::string &text) noexcept : text_(text.c_str()) {}
    constexpr const char *c_str() const noexcept { return text_; }

private:
    const char *text_;
};

// The same, which from C++17 on may also be a std::string_view.
class View {
public:
    constexpr View(const char *text) noexcept : text_(text), length_(0) {}
    View(const std::string &text) noexcept : View(text.data(), text.size()) {}
#if __cplusplus >= 201703L
    constexpr View(std::string_view text) noexcept : View(text.data(), text.size()) {}
#endif
    constexpr const char *data() const noexcept { return text_; }
    // 0 for a C string.
    constexpr std::uint32_t length() const noexcept { return length_; }

private:
    // The library cuts text well before 65536 bytes.
    constexpr View(const char *text, std::size_t length) noexcept
        : text_(length ? text : ""),
          length_(static_cast<std::uint32_t>(length < 65536 ? length : 65536)) {}

    const char *text_;
    std::uint32_t length_;
};

// The name of an annotation. The conversion to it notes where the caller's code is.
struct Label {
#if defined(__GNUC__) && !defined(RANGEMARK_DISABLE)
#define RANGEMARK_CALLER_ const char *in = __builtin_FILE(), const char *by = __builtin_FUNCTION(), \
    std::uint32_t at = __builtin_LINE()
#else
#define RANGEMARK_CALLER_ const char *in = nullptr, const char *by = nullptr, std::uint32_t at = 0
#endif
    constexpr Label(const char *text, RANGEMARK_CALLER_) noexcept
        : name(text), file(in), function(by), line(at) {}
    Label(const std::string &text, RANGEMARK_CALLER_) noexcept
        : name(text), file(in), function(by), line(at) {}
#if __cplusplus >= 201703L
    constexpr Label(std::string_view text, RANGEMARK_CALLER_) noexcept
        : name(text), file(in), function(by), line(at) {}
#endif
#undef RANGEMARK_CALLER_

    View name;
    const char *file, *function;
    std::uint32_t line;
};

// What RANGEMARK_FUNCTION() knows of its function.
struct Function {
    Label label;
    const char *signature, *variable;
};

template <std::size_t>
struct Described;
} // namespace detail

// A namespace for annotations, usually one per library. Make it once, and keep it.
class Domain {
public:
    explicit Domain(detail::String name) noexcept : handle_(rangemark_domain(name.c_str())) {}
    // For rangemark_attributes.
    std::uint32_t handle() const noexcept { return handle_; }

private:
    std::uint32_t handle_;
};

// A group of annotations within a domain. Make it once, and keep it.
class Category {
public:
    explicit Category(detail::String name) noexcept : Category(0, name) {}
    Category(std::uint32_t id, detail::String name) noexcept
        : handle_(rangemark_category(id, name.c_str())) {}
    // For rangemark_attributes.
    std::uint32_t handle() const noexcept { return handle_; }

private:
    std::uint32_t handle_;
};

// A colour that needs no parsing when it is used.
class Color {
public:
    static constexpr Color rgb(std::uint32_t rgb) noexcept { return Color(0xFF000000u | rgb); }
    static constexpr Color argb(std::uint32_t argb) noexcept { return Color(argb); }
    static Color named(detail::String name) noexcept {
        return Color(rangemark_color(name.c_str()));
    }
    constexpr std::uint32_t to_argb() const noexcept { return argb_; }

private:
    constexpr explicit Color(std::uint32_t argb) noexcept : argb_(argb) {}

    std::uint32_t argb_;
};

// A number that an annotation carries. It keeps its type, or the nearest that NVTX has.
class Payload {
public:
    template <class T, class = std::enable_if_t<std::is_arithmetic<T>::value>>
    explicit Payload(T value) noexcept {
        using Integer = std::conditional_t<std::is_signed<T>::value,
            std::conditional_t<sizeof(T) <= 4, std::int32_t, std::int64_t>,
            std::conditional_t<sizeof(T) <= 4, std::uint32_t, std::uint64_t>>;
        using Real = std::conditional_t<sizeof(T) <= 4, float, double>;
        set(static_cast<std::conditional_t<std::is_integral<T>::value, Integer, Real>>(value));
    }

private:
    template <std::size_t>
    friend struct detail::Described;

    void set(std::uint64_t value) noexcept { type_ = RANGEMARK_PAYLOAD_U64, value_.u64 = value; }
    void set(std::int64_t value) noexcept { type_ = RANGEMARK_PAYLOAD_I64, value_.i64 = value; }
    void set(double value) noexcept { type_ = RANGEMARK_PAYLOAD_F64, value_.f64 = value; }
    void set(std::uint32_t value) noexcept { type_ = RANGEMARK_PAYLOAD_U32, value_.u32 = value; }
    void set(std::int32_t value) noexcept { type_ = RANGEMARK_PAYLOAD_I32, value_.i32 = value; }
    void set(float value) noexcept { type_ = RANGEMARK_PAYLOAD_F32, value_.f32 = value; }

    std::int32_t type_ = RANGEMARK_PAYLOAD_NONE;
    decltype(rangemark_attributes::payload) value_{};
};

// A named number, bool or text on a range or a mark. It refers to its strings, and does not copy them.
class Field {
public:
    template <class T, std::enable_if_t<std::is_arithmetic<T>::value, int> = 0>
    // cppcheck-suppress uninitMemberVar ; each set() assigns it
    Field(detail::String name, T value) noexcept {
        using Integer = std::conditional_t<std::is_signed<T>::value, std::int64_t, std::uint64_t>;
        using Number = std::conditional_t<std::is_integral<T>::value, Integer, double>;
        set(name.c_str(), static_cast<std::conditional_t<std::is_same<T, bool>::value, bool, Number>>(value));
    }
    Field(detail::String name, detail::View text) noexcept
        : field_(rangemark_text(name.c_str(), text.data())) {
        field_.text_length = text.length();
    }
    // For rangemark_attributes.
    const rangemark_field &get() const noexcept { return field_; }

private:
    void set(const char *name, std::int64_t value) noexcept { field_ = rangemark_int(name, value); }
    void set(const char *name, std::uint64_t value) noexcept { field_ = rangemark_uint(name, value); }
    void set(const char *name, double value) noexcept { field_ = rangemark_float(name, value); }
    void set(const char *name, bool value) noexcept { field_ = rangemark_bool(name, value); }

    rangemark_field field_;
};

// Whether any backend has a listener. Use it to skip building a name.
inline bool enabled() noexcept { return rangemark_enabled() != 0; }

namespace detail {
// True once it is known that no call has any effect, so that its arguments need not be prepared.
inline bool is_idle() noexcept {
#ifdef RANGEMARK_IDLE_
    return RANGEMARK_IDLE_;
#else
    return false;
#endif
}

// The attributes for N options, any of which may be a field.
template <std::size_t N>
struct Described {
    template <class... Options>
    // cppcheck-suppress uninitMemberVar ; only the fields that apply() has written are read
    explicit Described(const Label &label, const Options &...options) noexcept {
        all.name_length = label.name.length();
        all.file = label.file, all.function = label.function, all.line = label.line;
        const int each[] = {0, (apply(options), 0)...};
        static_cast<void>(each);
    }

    void apply(Domain domain) noexcept { all.domain = domain.handle(); }
    void apply(Category category) noexcept { all.category = category.handle(); }
    void apply(Color color) noexcept { all.color = color.to_argb(); }
    void apply(String color) noexcept {
        if (enabled()) apply(Color::named(color));
    }
    void apply(Payload payload) noexcept {
        all.payload_type = payload.type_;
        all.payload = payload.value_;
    }
    void apply(const Field &field) noexcept {
        fields[all.field_count++] = field.get();
        all.fields = fields;
    }

    rangemark_attributes all = RANGEMARK_ATTRIBUTES;
    rangemark_field fields[N + 1];
};
} // namespace detail

// A range on this thread that lasts as long as the object. It closes what is left open inside it.
// Across a co_await, use a Call from rangemark_call.hpp.
class Range {
public:
    template <class... Options>
    explicit Range(detail::Label label, const Options &...options) noexcept {
        if (detail::is_idle()) return;
        if (sizeof...(options) == 0 && label.name.length() == 0) {
            scope_ = rangemark_open_at_(label.name.data(), label.file, label.function, label.line);
        } else {
            const detail::Described<sizeof...(Options)> with(label, options...);
            scope_ = rangemark_open_with(label.name.data(), &with.all);
        }
    }
    template <class... Options>
    explicit Range(const detail::Function &function, const Options &...options) noexcept {
        if (detail::is_idle()) return;
        const detail::Described<sizeof...(Options)> with(function.label, options...);
        scope_ = rangemark_open_function_(function.label.name.data(), function.signature, function.variable, &with.all);
    }
    Range(const Range &) = delete;
    Range &operator=(const Range &) = delete;
    ~Range() {
        if (scope_) rangemark_close(scope_);
    }

    // Adds a field that was not known when the range opened, or replaces the one with this name.
    template <class T>
    void record(detail::String name, const T &value) const noexcept {
        if (scope_) rangemark_record_scope(scope_, Field(name, value).get());
    }

private:
    std::uint64_t scope_ = 0;
};

// A range that may overlap others, and be moved to another thread. It ends with the object.
class Interval {
public:
    Interval() noexcept = default;
    template <class... Options>
    explicit Interval(detail::Label label, const Options &...options) noexcept {
        if (detail::is_idle()) return;
        const detail::Described<sizeof...(Options)> with(label, options...);
        id_ = rangemark_start_with(label.name.data(), &with.all);
    }
    Interval(Interval &&other) noexcept : id_(std::exchange(other.id_, 0u)) {}
    Interval &operator=(Interval other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    ~Interval() { end(); }

    // Adds a field, as Range::record does.
    template <class T>
    void record(detail::String name, const T &value) const noexcept {
        if (id_) rangemark_record_interval(id_, Field(name, value).get());
    }

    // Ends the range early.
    void end() noexcept {
        if (id_) rangemark_end(std::exchange(id_, 0u));
    }

private:
    std::uint64_t id_ = 0;
};

// A range that has given out work. It may be used on any thread, also after the range has closed.
class Parent {
public:
    Parent() noexcept = default;
    explicit Parent(std::uint64_t handle) noexcept : handle_(handle) {}
    // For rangemark_enter.
    std::uint64_t handle() const noexcept { return handle_; }

private:
    std::uint64_t handle_ = 0;
};

// This thread's innermost open range.
inline Parent current() noexcept { return Parent(rangemark_current()); }

// Makes this thread's ranges children of a parent, as long as the object lasts.
class Enter {
public:
    explicit Enter(Parent parent) noexcept { rangemark_enter(parent.handle()); }
    Enter(const Enter &) = delete;
    Enter &operator=(const Enter &) = delete;
    ~Enter() { rangemark_leave(); }
};

// The part of the run to profile, as long as the object lasts. Windows nest.
class Capture {
public:
    Capture() noexcept { rangemark_capture_start(); }
    Capture(const Capture &) = delete;
    Capture &operator=(const Capture &) = delete;
    ~Capture() { rangemark_capture_stop(); }
};

// Makes NVTX and ROCTX stand down, for another profiler, as long as the object lasts.
class Claim {
public:
    explicit Claim(detail::String profiler) noexcept : id_(rangemark_claim(profiler.c_str())) {}
    Claim(const Claim &) = delete;
    Claim &operator=(const Claim &) = delete;
    ~Claim() { rangemark_release(id_); }

private:
    std::uint64_t id_;
};

template <class... Options>
void push(detail::Label label, const Options &...options) noexcept {
    if (detail::is_idle()) return;
    if (sizeof...(options) == 0 && label.name.length() == 0) {
        return rangemark_push_at_(label.name.data(), label.file, label.function, label.line);
    }
    const detail::Described<sizeof...(Options)> with(label, options...);
    rangemark_push_with(label.name.data(), &with.all);
}

// Adds a field to the range of the latest push.
template <class T>
void record(detail::String name, const T &value) noexcept {
    rangemark_record(Field(name, value).get());
}

inline void pop() noexcept { rangemark_pop(); }

// The name is for the reader only: this closes the latest push, whatever it was called.
inline void pop(detail::View) noexcept { pop(); }

template <class... Options>
void mark(detail::Label label, const Options &...options) noexcept {
    if (detail::is_idle()) return;
    const detail::Described<sizeof...(Options)> with(label, options...);
    rangemark_mark_with(label.name.data(), &with.all);
}

template <class T, class... Options>
void counter(detail::Label label, T value, const Options &...options) noexcept {
    if (detail::is_idle()) return;
    const detail::Described<sizeof...(Options)> with(label, options..., Payload(value));
    rangemark_counter_with(label.name.data(), &with.all);
}

inline void name_thread(detail::String name) noexcept { rangemark_name_thread(name.c_str()); }
inline void name_process(detail::String name) noexcept { rangemark_name_process(name.c_str()); }
inline void name_device(std::uint32_t device, detail::String name) noexcept {
    rangemark_name_device(device, name.c_str());
}
inline void metadata(detail::String key, detail::String value) noexcept {
    rangemark_metadata(key.c_str(), value.c_str());
}

inline void pause() noexcept { rangemark_pause(); }
inline void resume() noexcept { rangemark_resume(); }

inline void capture_start() noexcept { rangemark_capture_start(); }
inline void capture_stop() noexcept { rangemark_capture_stop(); }
inline void flush() noexcept { rangemark_flush(); }

// Says for each backend whether it is on, and why.
inline std::string status() {
    // Another thread may make the text longer meanwhile, and then it is cut.
    std::string text(rangemark_status(nullptr, 0) + 256, '\0');
    rangemark_status(&text[0], text.size());
    return text.c_str();
}

#ifdef __GNUC__
namespace detail {
// Text that holds the variable's full name. The local type is there because GCC takes each
// declaration of the variable for a new one, and would give the instances one symbol.
template <const char *Variable, class Local>
const char *spell() noexcept {
    return __PRETTY_FUNCTION__;
}
} // namespace detail
#endif

} // inline namespace
} // namespace rangemark

// A Range named after the function, until the end of the block: "Type::method" in a member function,
// and else the bare name. It takes the usual options.
#if defined(RANGEMARK_DISABLE)
#define RANGEMARK_FUNCTION(...) static_cast<void>(sizeof(::rangemark::Range{__func__, __VA_ARGS__}))
#elif defined(__GNUC__)
// A signature does not tell a class from a namespace. But a variable that is declared extern in a
// function belongs to the enclosing namespace, so its name does. It is never defined or read. Each
// has a number, since Clang rejects one name in functions of C and of C++ linkage.
#define RANGEMARK_SPELL_(number) RANGEMARK_SPELL_NOW_(number)
#ifdef __clang__
#define RANGEMARK_UNDEFINED_(name)                                                                \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wundefined-internal\"") \
    extern const char name;                                                                       \
    _Pragma("clang diagnostic pop")
#else
#define RANGEMARK_UNDEFINED_(name) extern const char name;
#endif
#define RANGEMARK_SPELL_NOW_(number)                                                   \
    __extension__({                                                                    \
        struct rangemark_local_;                                                       \
        RANGEMARK_UNDEFINED_(rangemark_namespace_##number)                             \
        ::rangemark::detail::spell<&rangemark_namespace_##number, rangemark_local_>(); \
    })
#define RANGEMARK_FUNCTION(...)                                                            \
    const ::rangemark::Range rangemark_function_{                                          \
        ::rangemark::detail::Function{{__func__, __FILE__, __func__, __LINE__},            \
                                      __PRETTY_FUNCTION__, RANGEMARK_SPELL_(__COUNTER__)}, \
        __VA_ARGS__}
#else
#define RANGEMARK_FUNCTION(...) const ::rangemark::Range rangemark_function_{__func__, __VA_ARGS__}
#endif

#endif
