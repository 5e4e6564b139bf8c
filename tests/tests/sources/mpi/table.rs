//! The table of calls, against each `mpi.h` and against a program that makes every call.

use std::collections::BTreeSet;
use std::process::Command;

use rangemark_tests::build;

use super::launch::{BOTH, MPICH, Mpi, as_expected, interposer, ranges};

struct Row {
    name: String,
    parameters: Vec<&'static str>,
    hidden_lengths: usize,
    has_large_form: bool,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn table() -> Vec<Row> {
    let source = include_str!("../../../../crates/rangemark-mpi/src/calls.rs");
    let row = |line: &'static str| {
        let (name, rest) = line.strip_prefix("    ")?.strip_suffix(';')?.split_once('(')?;
        let (parameters, forms) = rest.split_once(')')?;
        let (parameters, hidden) = parameters.split_once(';').unwrap_or((parameters, ""));
        Some(Row {
            name: format!("MPI_{name}"),
            parameters: words(parameters).collect(),
            hidden_lengths: words(hidden).count(),
            has_large_form: forms.starts_with(" + large"),
        })
    };
    source.lines().filter_map(row).collect()
}

fn header(mpi: Mpi) -> String {
    let mut preprocess = Command::new(mpi.tool("mpicc"));
    build::output(preprocess.args(["-E", "-P", "-include", "mpi.h", "-x", "c", "/dev/null"]))
}

/// The parameters that `header` declares for `name`, such as `const void *buf`.
fn declared<'a>(header: &'a str, name: &str) -> Vec<&'a str> {
    let (_, rest) = header.split_once(&format!("int {name}(")).expect(name);
    rest.split_once(')').unwrap().0.split(',').filter(|&parameter| parameter != "void").collect()
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn each_wrapper_has_the_parameters_that_mpi_h_declares() {
    for mpi in BOTH {
        let header = header(mpi);
        for Row { name, parameters, hidden_lengths, has_large_form } in table() {
            let theirs = declared(&header, &name);
            assert_eq!(theirs.len(), parameters.len(), "{name} of {mpi:?}");
            let strings = theirs.iter().filter(|text| text.contains("const char"));
            assert_eq!(strings.count(), hidden_lengths, "{name}");
            // The table has MPICH's names, which pins their order too.
            let large = has_large_form.then(|| format!("{name}_c"));
            for name in large.iter().chain([&name]).filter(|_| mpi == MPICH) {
                let names =
                    declared(&header, name).into_iter().filter_map(|text| words(text).last());
                assert_eq!(names.collect::<Vec<_>>(), parameters, "{name}");
            }
        }
    }
}

#[test]
fn the_library_exports_the_table_and_links_no_mpi() {
    let list = |option| build::output(Command::new("nm").args(["-Dj", option]).arg(interposer()));
    let ours = ["rangemark_names_main_thread", "rangemark_filter_is_settled", "MPI_Pcontrol"];
    let mut expected = BTreeSet::from(ours.map(String::from));
    for row in table() {
        expected.extend(row.has_large_form.then(|| format!("{}_c", row.name)));
        expected.insert(row.name);
    }
    let exported = list("--defined-only");
    let others = exported.lines().filter(|name| !(name.starts_with("mpi_") && name.ends_with('_')));
    assert_eq!(others.map(str::to_owned).collect::<BTreeSet<_>>(), expected);
    // The standard's large-count names in Fortran, and those of older MPICH.
    for name in ["mpi_send_c_f08ts_", "mpi_win_allocate_c_f08_", "mpi_send_f08ts_large_"] {
        assert!(exported.lines().any(|other| other == name), "{name}");
    }
    assert!(!list("--undefined-only").to_lowercase().contains("mpi_"));
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn every_call_is_one_range_with_its_bytes() {
    for mpi in BOTH {
        let (_, seen) = ranges(&as_expected(mpi, "every_call.c")).remove(0);
        let mut missed: Vec<_> = table().into_iter().map(|row| row.name).collect();
        missed.retain(|name| !seen.iter().any(|range| range.split(' ').next() == Some(name)));
        // Other tests make the first two, and the last gets no range.
        assert_eq!(missed, ["MPI_Init_thread", "MPI_Abort", "MPI_Request_free"]);
    }
}
