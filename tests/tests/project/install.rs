//! `cargo xtask install`, and the examples as a user builds them against its prefix.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::{Scenario, build, nsys, prefix};

/// A prefix that was installed in one place and then moved to another.
fn moved() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let [first, second] = ["installed", "moved"].map(|name| build::directory().join(name));
        let _ = fs::remove_dir_all(&second);
        prefix::install(&first);
        fs::rename(first, &second).unwrap();
        second
    });
    &PATH
}

/// Builds the CMake project in `source` against that prefix.
fn cmake(source: &Path) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(source).arg("-B").arg(directory.path());
    build::output(configure.arg(format!("-DCMAKE_PREFIX_PATH={}", moved().display())));
    build::output(Command::new("cmake").arg("--build").arg(directory.path()));
    directory
}

fn ranges_in_nsys(program: &Command) -> Vec<String> {
    nsys::profile(program).query(
        "select domain, name, iif(color notnull, printf('%08X', color), ''), count(*) from events
         where kind = 'range' group by 1, 2, 3 order by min(start)",
    )
}

#[test]
fn a_prefix_has_every_file_and_a_soname() {
    let mut find = Command::new("find");
    let files = build::output(find.arg(moved()).args(["-xtype", "f", "-printf", "%P\n"]));
    let (python, mut files): (Vec<_>, Vec<_>) =
        files.lines().partition(|file| file.starts_with("lib/rangemark/python/rangemark/"));
    for file in ["/__init__.py", "/_native.abi3.so", "/_startup/sitecustomize.py"] {
        assert!(python.iter().any(|it| it.ends_with(file)), "{file}");
    }
    files.sort();
    assert_eq!(
        files,
        [
            "bin/rangemark",
            "include/rangemark.f90",
            "include/rangemark.h",
            "include/rangemark.hpp",
            "include/rangemark_call.hpp",
            "lib/cmake/rangemark/rangemark-config-version.cmake",
            "lib/cmake/rangemark/rangemark-config.cmake",
            "lib/librangemark.a",
            "lib/librangemark.so",
            "lib/librangemark.so.0",
            concat!("lib/librangemark.so.", env!("CARGO_PKG_VERSION")),
            "lib/librangemark_mpi.so",
            "lib/librangemark_roctx.so",
            "lib/pkgconfig/rangemark.pc",
        ]
    );
    let dynamic =
        build::output(Command::new("readelf").arg("-d").arg(moved().join("lib/librangemark.so")));
    assert!(dynamic.contains("[librangemark.so.0]"), "{dynamic}");
}

#[test]
fn a_missing_or_unwritable_prefix_is_an_error() {
    for (arguments, message) in [
        (&["--debug"][..], "usage: cargo xtask install --prefix DIR"),
        (&["--prefix", "Cargo.toml/prefix"], "cannot create"),
    ] {
        let _lock = build::lock("cargo");
        let run = Scenario::new()
            .may_fail()
            .command(build::cargo().args(["xtask", "install"]).args(arguments));
        assert!(!run.status.success() && run.stderr.contains(message), "{}", run.stderr);
    }
}

#[test]
fn the_moved_command_finds_its_library() {
    let mut run = Command::new(moved().join("bin/rangemark"));
    run.args(["run", "--nvtx", "--", "printenv", "NVTX_INJECTION64_PATH"]);
    let run = Scenario::new().may_fail().command(&mut run);
    let library = moved().canonicalize().unwrap().join("lib/librangemark.so");
    assert_eq!(Path::new(run.stdout.trim()), library);
}

#[test]
#[ignore = "needs pkg-config, nsys, sqlite3"]
fn the_c_example_builds_by_pkg_config_and_shows_in_nsys() {
    let mut shell = Command::new("sh");
    shell.args(["-c", "cc \"$0\" -o heat $(pkg-config --cflags --libs rangemark)"]);
    shell.arg(build::root().join("examples/c/heat.c"));
    let built =
        Scenario::new().env("PKG_CONFIG_PATH", moved().join("lib/pkgconfig")).command(&mut shell);
    let mut heat = Command::new(built.directory.path().join("heat"));
    assert_eq!(
        ranges_in_nsys(heat.env("LD_LIBRARY_PATH", moved().join("lib"))),
        ["default|step||3", "heat|stencil|FFFFA500|3"]
    );
}

#[test]
#[ignore = "needs cmake, g++, nsys, sqlite3"]
fn the_cpp_example_builds_by_cmake_and_shows_in_nsys() {
    let built = cmake(&build::root().join("examples/cpp"));
    assert_eq!(
        ranges_in_nsys(&Command::new(built.path().join("sort"))),
        [
            "default|main||1",
            "default|generate|FF4682B4|1",
            "sorting|half 0|FFFF0000|1",
            "sorting|half 1|FFFF0000|1",
            "sorting|merge|FF00FF00|1",
        ]
    );
}

#[test]
#[ignore = "needs cmake, gfortran, nsys, sqlite3"]
fn the_fortran_example_builds_by_cmake_and_shows_in_nsys() {
    let built = cmake(&build::root().join("examples/fortran"));
    assert_eq!(
        ranges_in_nsys(&Command::new(built.path().join("transposes"))),
        [
            "default|pass 1||1",
            "dtFFT|transpose|FFFF0000|2",
            "dtFFT|scale|FF008080|2",
            "default|pass 2||1",
        ]
    );
}

#[test]
#[ignore = "needs cmake"]
fn cmake_has_static_and_disabled_targets_and_checks_the_version() {
    let project = tempfile::tempdir().unwrap();
    fs::copy(build::root().join("examples/c/heat.c"), project.path().join("heat.c")).unwrap();
    let lists = "
        cmake_minimum_required(VERSION 3.16)
        project(heat LANGUAGES C)
        find_package(rangemark 0.99 QUIET)
        if(rangemark_FOUND)
          message(FATAL_ERROR \"found a version that does not exist\")
        endif()
        foreach(kind static disabled)
          find_package(rangemark REQUIRED)
          add_executable(${kind} heat.c)
          target_link_libraries(${kind} PRIVATE rangemark::${kind})
        endforeach()";
    fs::write(project.path().join("CMakeLists.txt"), lists).unwrap();
    let built = cmake(project.path());
    for (kind, events) in [("static", 15), ("disabled", 0)] {
        let program = built.path().join(kind);
        assert!(
            !build::output(Command::new("readelf").arg("-d").arg(&program))
                .contains("librangemark")
        );
        let run = Scenario::new().nvtx().command(&mut Command::new(program));
        assert_eq!((run.events("nvtx").len(), &*run.stdout), (events, "peak 312.5\n"));
    }
}

#[test]
#[ignore = "needs cmake, g++"]
fn fetch_content_builds_the_library_from_source() {
    let (project, root) = (tempfile::tempdir().unwrap(), build::root().display());
    let lists = format!(
        "cmake_minimum_required(VERSION 3.16)
        project(sort LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(rangemark SOURCE_DIR {root})
        FetchContent_MakeAvailable(rangemark)
        find_package(Threads REQUIRED)
        add_executable(sort {root}/examples/cpp/sort.cpp)
        target_link_libraries(sort PRIVATE rangemark::rangemark Threads::Threads)"
    );
    fs::write(project.path().join("CMakeLists.txt"), lists).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", "cmake -B build -DRANGEMARK_DEBUG=ON && cmake --build build"]);
    // The build that other tests share saves minutes.
    shell.envs(build::cargo().get_envs().map(|(name, value)| (name, value.unwrap())));
    let lock = build::lock("cargo");
    build::output(shell.current_dir(&project));
    drop(lock);
    let run = Scenario::new().nvtx().command(&mut Command::new(project.path().join("build/sort")));
    assert_eq!(run.events("nvtx").iter().filter(|event| event.starts_with("push")).count(), 5);
}
