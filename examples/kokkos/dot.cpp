// A Kokkos program that knows nothing of rangemark. See docs/unchanged-programs.md.
#include <cstdio>

#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>

static double solve(int n) {
    Kokkos::Profiling::ProfilingSection setup("setup");
    setup.start();
    const Kokkos::View<double *> x(Kokkos::ViewAllocateWithoutInitializing("x"), n);
    const Kokkos::View<double *> y(Kokkos::ViewAllocateWithoutInitializing("y"), n);

    Kokkos::Profiling::pushRegion("solve");
    Kokkos::parallel_for("fill", n, KOKKOS_LAMBDA(int i) { x(i) = 2; });
    Kokkos::deep_copy(y, x);
    setup.stop();

    double dot = 0;
    Kokkos::parallel_reduce(
        "dot", n, KOKKOS_LAMBDA(int i, double &sum) { sum += x(i) * y(i); }, dot);
    Kokkos::parallel_scan("offsets", n, KOKKOS_LAMBDA(int i, double &sum, bool is_final) {
        if (is_final) y(i) = sum;
        sum += x(i);
    });
    Kokkos::Profiling::markEvent("converged");
    Kokkos::Profiling::popRegion();
    return dot;
}

int main(int argc, char **argv) {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    Kokkos::Tools::declareMetadata("mesh", "rod");
    std::printf("dot %g\n", solve(100000));
}
