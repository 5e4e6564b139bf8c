// Sorts two halves and merges them, with scope objects. CMakeLists.txt builds it.
#include <algorithm>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <rangemark.hpp>

static const rangemark::Domain sorting("sorting");

static std::vector<unsigned> generate(std::size_t count) {
    RANGEMARK_FUNCTION("steelblue");
    std::vector<unsigned> numbers(count);
    std::generate(numbers.begin(), numbers.end(), std::minstd_rand());
    return numbers;
}

int main() {
    const rangemark::Range whole("main");
    std::vector<unsigned> numbers = generate(100000);
    const auto half = static_cast<std::ptrdiff_t>(numbers.size() / 2);

    for (int part = 0; part < 2; part++) {
        const std::string name = "half " + std::to_string(part);
        const rangemark::Range range(name, sorting, "red", rangemark::Payload(half));
        std::sort(numbers.begin() + part * half, numbers.begin() + (part + 1) * half);
    }

    rangemark::push("merge", sorting, "green");
    std::inplace_merge(numbers.begin(), numbers.begin() + half, numbers.end());
    rangemark::pop("merge");

    std::cout << "median " << numbers[numbers.size() / 2] << '\n';
}
