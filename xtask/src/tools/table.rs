//! The table of tools.

use super::{Packages, Recipe, Source, Tool, perfetto, python, rust, web};

const fn debian(name: &'static str, probe: &'static str, packages: &'static str) -> Tool {
    Tool { name, probe, source: Source::Debian(packages) }
}

/// A probe that links an empty program, which includes `$header`.
macro_rules! links {
    ($compiler:literal, $header:literal $(, $flags:literal)?) => {
        concat!(
            "echo 'int main(void) { return 0; }' > a.c && ",
            $compiler, " a.c -include ", $header $(, " ", $flags)?
        )
    };
}

/// A probe that builds with an MPI in each language, and finds its launcher.
macro_rules! mpi {
    ($name:literal) => {
        concat!(
            "printf '#include <mpi.h>\\nint main(void) { return MPI_Finalize(); }' > a.c && ",
            "printf 'use mpi\\nend' > a.f90 && cp a.c a.cpp && mpicc.",
            $name,
            " a.c && ",
            "mpicxx.",
            $name,
            " -DOMPI_SKIP_MPICXX a.cpp && mpifort.",
            $name,
            " a.f90 && ",
            "mpirun.",
            $name,
            " --version"
        )
    };
}

pub(super) const TOOLS: &[Tool] = &[
    rust::AARCH64,
    debian(
        "aarch64-gcc",
        links!(
            "aarch64-linux-gnu-gcc",
            "stdio.h",
            "&& qemu-aarch64 -L /usr/aarch64-linux-gnu a.out"
        ),
        "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user",
    ),
    web::BIOME,
    debian("chromium", "chromium --version", "chromium fonts-dejavu-core"),
    debian("clang", "echo '#include <string>' | clang++ -fsyntax-only -xc++ -", "clang g++"),
    debian("cmake", "echo 'project(a C)' > CMakeLists.txt && cmake . && make", "cmake make"),
    debian("cppcheck", "touch a.c && cppcheck a.c", "cppcheck"),
    python::CUPTI_11,
    python::CUPTI_12,
    python::CUPTI_13,
    python::FORTITUDE,
    debian("g++", links!("g++", "cstdio"), "g++"),
    debian("gfortran", "echo end > a.f90 && gfortran -fopenmp a.f90 && ./a.out", "gfortran"),
    debian("git", "git init", "git"),
    debian(
        "hip",
        links!("cc -D__HIP_PLATFORM_AMD__", "hip/hip_runtime_api.h", "-lamdhip64"),
        "libamdhip64-dev",
    ),
    debian(
        "kokkos",
        links!("g++ -isystem /usr/include/trilinos", "Kokkos_Macros.hpp", "-ltrilinos_kokkoscore"),
        "libtrilinos-kokkos-dev g++",
    ),
    debian("lammps", "command -v lmp && ! ldd \"$(command -v lmp)\" | grep 'not found'", "lammps"),
    debian(
        "libclang",
        "ls -L /usr/lib/llvm-*/lib/libclang.so /usr/lib/llvm-*/lib/clang/*/include/stddef.h \
         || ls -L /usr/lib*/libclang.so",
        "libclang-dev",
    ),
    debian("mingw", links!("x86_64-w64-mingw32-gcc", "stdio.h"), "gcc-mingw-w64-x86-64-win32"),
    python::MPI4PY,
    debian("mpich", mpi!("mpich"), "mpich libmpich-dev gfortran g++"),
    python::MYPY,
    debian("node", "node -e 'require(\"crypto\").webcrypto.subtle'", "nodejs"),
    debian("npm", "npm --version", "npm"),
    NSYS,
    python::NVTX,
    debian("openmpi", mpi!("openmpi"), "openmpi-bin libopenmpi-dev gfortran g++"),
    perfetto::TOOL,
    debian("pip", "python3 -m pip --version", "python3-pip"),
    debian("pkg-config", "pkg-config --list-all", "pkg-config"),
    web::PLAYWRIGHT,
    python::RUFF,
    rust::RUST_1_85,
    rust::RUST_1_93,
    debian("script", "script --quiet --return --command true /dev/null", "bsdutils"),
    debian("shellcheck", "echo '#!/bin/sh' | shellcheck -", "shellcheck"),
    debian("sqlite3", "sqlite3 a.sqlite 'select iif(1, 2, 3)'", "sqlite3"),
    python::TORCH,
    web::TYPESCRIPT,
    debian("unshare", "unshare --map-root-user --mount true", "util-linux"),
    debian("valgrind", "valgrind --tool=callgrind true", "valgrind"),
    debian("venv", "python3 -c 'import ensurepip, venv'", "python3-venv"),
    python::WHEEL,
    rust::WINDOWS,
    // Debian packs Wine's preloader apart. Without it, about one launch in 10,000 fails, because
    // Linux has put the heap at an address that Windows programs need.
    debian(
        "wine",
        "wine --version && w=/usr/lib/wine/wine64 && { [ ! -e $w ] || [ -x $w-preloader ]; }",
        "wine wine64 wine64-preloader",
    ),
];

const NSYS: Tool = Tool {
    name: "nsys",
    probe: "nsys profile --trace=nvtx --sample=none --cpuctxsw=none --output=a true && ls a.nsys-rep",
    source: Source::Cached(Recipe {
        // It holds a whole `nsys`, which needs no GPU.
        packages: Packages::Conda("--no-deps nsight-compute=2026.1.0.9"),
        commands: &[("nsys", r#"exec "$home"/*/host/target-linux-x64/nsys "$@""#)],
        ..Recipe::NOTHING
    }),
};
