// Uses all of the C++ API.
#include <iostream>
#include <stdexcept>
#include <thread>

#include <rangemark.hpp>

using rangemark::Payload;

static const rangemark::Domain fft("dtFFT");
static const rangemark::Category io(7, "io");

static void throws() {
    RANGEMARK_FUNCTION();
    rangemark::push("left open", std::string("blue"));
    throw std::runtime_error("oops");
}

static void coloured() { RANGEMARK_FUNCTION(fft, rangemark::Color::rgb(0x123456)); }

int main() {
    rangemark::name_thread(std::string("main"));
    {
        const std::string name("with\0nul", 8);
        const rangemark::Range plain("plain"), red(name, "red"), empty{std::string()};
        const rangemark::Range all("all", Payload(2.5), io, rangemark::Color::argb(0x80FF0000), fft);
    }
    try {
        throws();
    } catch (const std::runtime_error &) {
        coloured();
    }
    rangemark::push("pushed");
    rangemark::pop("pushed");
    rangemark::push(nullptr, static_cast<const char *>(nullptr));
    rangemark::pop();
#if __cplusplus >= 201703L
    rangemark::mark(std::string_view("viewed").substr(0, 4), rangemark::Color::named("pink"));
#else
    rangemark::mark("view", rangemark::Color::named("pink"));
#endif
    rangemark::counter("n", std::size_t{1}, fft);
    rangemark::counter("n", -1LL);
    rangemark::counter("n", short{-2});
    rangemark::counter("n", true);
    rangemark::counter("n", 0.5f);

    rangemark::Interval first("first"), second("second", fft);
    std::thread([moved = std::move(first)]() mutable { moved.end(); }).join();
    second = rangemark::Interval("third");
    second.end();
    {
        const rangemark::Claim claim("mine");
        rangemark::mark("claimed");
    }
    rangemark::pause();
    rangemark::mark("paused");
    rangemark::resume();
    rangemark::name_device(1, "gpu");
    rangemark::name_process("solver");
    rangemark::metadata("mesh", "rod");
    std::cout << rangemark::enabled() << ' ' << rangemark::status() << '\n';
}
