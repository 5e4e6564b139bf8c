// A range for coroutines and fibers, which may be suspended and go on on another thread.
//
//     task<Reply> fetch(Socket &socket) {
//         rangemark::Call call("fetch");
//         auto bytes = co_await call(socket.read());
//         co_return parse(bytes);
//     }
//
// The report has one call, from its start to its end. Nsight and rocprof get a range for each
// stretch in which it runs.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef RANGEMARK_CALL_HPP
#define RANGEMARK_CALL_HPP

#include "rangemark.hpp"

namespace rangemark {
#ifdef RANGEMARK_DISABLE
inline namespace disabled {
#else
inline namespace v1 {
#endif

#ifdef __cpp_impl_coroutine
namespace detail {
// What co_await makes of a value: the result of its operator co_await, or else the value itself.
template <class T>
decltype(auto) awaiter_of(T &&value) {
    if constexpr (requires { std::forward<T>(value).operator co_await(); }) {
        return std::forward<T>(value).operator co_await();
    } else if constexpr (requires { operator co_await(std::forward<T>(value)); }) {
        return operator co_await(std::forward<T>(value));
    } else {
        return static_cast<T &>(value);
    }
}

// Suspends a call for as long as the awaiter suspends its coroutine.
template <class Awaiter>
struct Awaiting {
    bool await_ready() { return awaiter.await_ready(); }
    template <class Handle>
    decltype(auto) await_suspend(Handle coroutine) {
        // This comes first, since another thread may resume the coroutine at once.
        rangemark_call_suspend(call);
        return awaiter.await_suspend(coroutine);
    }
    decltype(auto) await_resume() {
        rangemark_call_resume(call);
        return awaiter.await_resume();
    }

    Awaiter awaiter;
    std::uint64_t call;
};
} // namespace detail
#endif

// A call that lasts as long as the object. After its name it takes the usual options.
class Call {
public:
    template <class... Options>
    explicit Call(detail::Label label, const Options &...options) noexcept
        : Call(Parent(), label, options...) {}
    // For a coroutine that starts only once it is awaited, when its caller is suspended already.
    template <class... Options>
    Call(Parent parent, detail::Label label, const Options &...options) noexcept {
        if (detail::is_idle()) return;
        const detail::Described<sizeof...(Options)> with(label, options...);
        id_ = rangemark_call_start(label.name.data(), &with.all, parent.handle());
    }
    Call(const Call &) = delete;
    Call &operator=(const Call &) = delete;
    ~Call() { rangemark_call_end(id_); }

    // For a fiber, or a coroutine that awaits only its own library's types: call these around the
    // switch. No Range may be open inside the call then.
    void suspend() const noexcept { rangemark_call_suspend(id_); }
    void resume() const noexcept { rangemark_call_resume(id_); }

#ifdef __cpp_impl_coroutine
    // The same around a co_await. Await the result in the expression that makes it.
    template <class T>
    auto operator()(T &&awaitable) const {
        using Awaiter = decltype(detail::awaiter_of(std::forward<T>(awaitable)));
        return detail::Awaiting<Awaiter>{detail::awaiter_of(std::forward<T>(awaitable)), id_};
    }
#endif

private:
    std::uint64_t id_ = 0;
};

} // inline namespace
} // namespace rangemark

#endif
