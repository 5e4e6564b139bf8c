// rangemark for C++14, on top of rangemark.h, whose rules apply. Nothing here throws but status().
//
//     static const rangemark::Domain fft("dtFFT");
//
//     void transpose(std::size_t bytes) {
//         RANGEMARK_FUNCTION();
//         rangemark::Range pack("pack", fft, "red", rangemark::Payload(bytes));
//     }
//
// Text is a const char * or a std::string, and from C++17 on an annotation's name may be a
// std::string_view. Nothing in the namespace detail is for programs to name.
//
// After its name, an annotation takes any of these options, in any order: a Domain, a Category,
// a Payload, and a Color or a colour's name.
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

// The name of an annotation, which from C++17 on may also be a std::string_view.
class Name {
public:
    constexpr Name(const char *text) noexcept : text_(text), length_(0) {}
    Name(const std::string &text) noexcept : Name(text.data(), text.size()) {}
#if __cplusplus >= 201703L
    constexpr Name(std::string_view text) noexcept : Name(text.data(), text.size()) {}
#endif
    constexpr const char *data() const noexcept { return text_; }
    // 0 for a C string.
    constexpr std::uint32_t length() const noexcept { return length_; }

private:
    // The library cuts names well before 65536 bytes.
    constexpr Name(const char *text, std::size_t length) noexcept
        : text_(length ? text : ""),
          length_(static_cast<std::uint32_t>(length < 65536 ? length : 65536)) {}

    const char *text_;
    std::uint32_t length_;
};

struct Attributes;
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
    friend struct detail::Attributes;

    void set(std::uint64_t value) noexcept { type_ = RANGEMARK_PAYLOAD_U64, value_.u64 = value; }
    void set(std::int64_t value) noexcept { type_ = RANGEMARK_PAYLOAD_I64, value_.i64 = value; }
    void set(double value) noexcept { type_ = RANGEMARK_PAYLOAD_F64, value_.f64 = value; }
    void set(std::uint32_t value) noexcept { type_ = RANGEMARK_PAYLOAD_U32, value_.u32 = value; }
    void set(std::int32_t value) noexcept { type_ = RANGEMARK_PAYLOAD_I32, value_.i32 = value; }
    void set(float value) noexcept { type_ = RANGEMARK_PAYLOAD_F32, value_.f32 = value; }

    std::int32_t type_ = RANGEMARK_PAYLOAD_NONE;
    decltype(rangemark_attributes::payload) value_{};
};

// Whether any backend has a listener. Use it to skip building a name.
inline bool enabled() noexcept { return rangemark_enabled() != 0; }

namespace detail {
struct Attributes {
    template <class... Options>
    explicit Attributes(Name name, const Options &...options) noexcept {
        all.name_length = name.length();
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

    rangemark_attributes all = RANGEMARK_ATTRIBUTES;
};

template <class... Options>
std::uint64_t open(Name name, const Options &...options) noexcept {
    if (sizeof...(options) == 0 && name.length() == 0) return rangemark_open(name.data());
    const detail::Attributes with(name, options...);
    return rangemark_open_with(name.data(), &with.all);
}
} // namespace detail

// A range on this thread that lasts as long as the object. It closes what is left open inside it.
class Range {
public:
    template <class... Options>
    explicit Range(detail::Name name, const Options &...options) noexcept
        : scope_(detail::open(name, options...)) {}
    Range(const Range &) = delete;
    Range &operator=(const Range &) = delete;
    ~Range() {
        if (scope_) rangemark_close(scope_);
    }

private:
    std::uint64_t scope_;
};

// A range that may overlap others, and be moved to another thread. It ends with the object.
class Interval {
public:
    Interval() noexcept = default;
    template <class... Options>
    explicit Interval(detail::Name name, const Options &...options) noexcept {
        const detail::Attributes with(name, options...);
        id_ = rangemark_start_with(name.data(), &with.all);
    }
    Interval(Interval &&other) noexcept : id_(std::exchange(other.id_, 0u)) {}
    Interval &operator=(Interval other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    ~Interval() { end(); }

    // Ends the range early.
    void end() noexcept {
        if (id_) rangemark_end(std::exchange(id_, 0u));
    }

private:
    std::uint64_t id_ = 0;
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
void push(detail::Name name, const Options &...options) noexcept {
    if (sizeof...(options) == 0 && name.length() == 0) return rangemark_push(name.data());
    const detail::Attributes with(name, options...);
    rangemark_push_with(name.data(), &with.all);
}

inline void pop() noexcept { rangemark_pop(); }

// The name is for the reader only: this closes the latest push, whatever it was called.
inline void pop(detail::Name) noexcept { pop(); }

template <class... Options>
void mark(detail::Name name, const Options &...options) noexcept {
    const detail::Attributes with(name, options...);
    rangemark_mark_with(name.data(), &with.all);
}

template <class T, class... Options>
void counter(detail::Name name, T value, const Options &...options) noexcept {
    const detail::Attributes with(name, options..., Payload(value));
    rangemark_counter_with(name.data(), &with.all);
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

// Says for each backend whether it is on, and why.
inline std::string status() {
    // Another thread may make the text longer meanwhile, and then it is cut.
    std::string text(rangemark_status(nullptr, 0) + 256, '\0');
    rangemark_status(&text[0], text.size());
    return text.c_str();
}

} // inline namespace
} // namespace rangemark

// A Range named after the function, until the end of the block. It takes the usual options.
#ifdef RANGEMARK_DISABLE
#define RANGEMARK_FUNCTION(...) static_cast<void>(sizeof(::rangemark::Range{__func__, __VA_ARGS__}))
#else
#define RANGEMARK_FUNCTION(...) const ::rangemark::Range rangemark_function_{__func__, __VA_ARGS__}
#endif

#endif
