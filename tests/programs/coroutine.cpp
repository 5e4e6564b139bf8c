// A coroutine that goes on on a new thread after each co_await.
#include <coroutine>
#include <exception>
#include <rangemark_call.hpp>
#include <thread>

namespace {
std::coroutine_handle<> waiting;

struct Task {
    struct promise_type {
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
};

struct Read {
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> coroutine) const { waiting = coroutine; }
    int await_resume() const { return 7; }
};

struct Socket {
    Read operator co_await() const { return {}; }
};

Task fetch() {
    const rangemark::Call call("fetch", rangemark::Field("id", 1));
    const int first = co_await call(Read{});
    co_await call(std::suspend_never{});
    const int second = co_await call(Socket{});
    const rangemark::Range parse("parse");
    if (first + second != 14) std::terminate();
    co_return;
}
} // namespace

int main() {
    const rangemark::Range whole("main");
    fetch();
    std::thread([] {
        waiting.resume();
        std::thread([] { waiting.resume(); }).join();
    }).join();
    std::thread([parent = rangemark::current()] {
        const rangemark::Enter inside(parent);
        const rangemark::Range chunk("chunk");
    }).join();
}
