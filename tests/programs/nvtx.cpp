// Uses NVIDIA's C++ header, and nothing of rangemark.
#include <nvtx3/nvtx3.hpp>

struct solver {
    static constexpr const char *name = "solver";
};

struct halo {
    static constexpr const char *message = "halo";
};

static void exchange() {
    NVTX3_FUNC_RANGE_IN(solver);
    const auto &name = nvtx3::registered_string_in<solver>::get<halo>();
    const nvtx3::scoped_range_in<solver> range{name, nvtx3::rgb{255, 0, 0}, nvtx3::payload{42}};
    nvtx3::mark_in<solver>("sent");
}

int main() {
    NVTX3_FUNC_RANGE();
    const nvtx3::unique_range_in<solver> request{"request"};
    for (int i = 0; i < 3; i++) {
        const nvtx3::scoped_range step{"step"};
        exchange();
    }
}
