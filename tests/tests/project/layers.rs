//! The shape of the code: imports point down, no files import each other in a circle, and each
//! crate is ignorant of what ARCHITECTURE.md says that it must not know.

use std::path::PathBuf;

use rangemark_tests::build;

use crate::imports::{self, Graph, code, sources};

fn source_directory(name: &str) -> PathBuf {
    build::root().join("crates").join(name).join("src")
}

fn graph_of(name: &str) -> Graph {
    let root = source_directory(name);
    let named =
        |file: PathBuf| (file.strip_prefix(&root).unwrap().display().to_string(), code(&file));
    imports::graph(sources(&root).into_iter().map(named))
}

#[test]
fn imports_point_down() {
    for (name, layers) in [
        ("rangemark", &["api/", "engine/", "backend/", "model/"][..]),
        (
            "rangemark-profile",
            &["lanes/", "comparison/", "merge/", "read/", "waits/", "judge/", "model/", "trace/"],
        ),
    ] {
        let graph = graph_of(name);
        for (index, layer) in layers.iter().enumerate() {
            let files = graph.iter().filter(|(file, _)| file.starts_with(layer));
            let used: Vec<_> = files.flat_map(|(_, used)| used).collect();
            let is_above = |used: &&String| layers[..index].iter().any(|it| used.starts_with(it));
            assert!(!used.is_empty(), "{name} has no {layer}");
            assert_eq!(used.into_iter().find(is_above), None, "{name}'s {layer} uses it");
        }
    }
}

#[test]
fn no_files_of_any_crate_import_each_other_in_a_circle() {
    let crates = build::root().join("crates").read_dir().unwrap();
    let names = crates.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut circles: Vec<_> = names.map(|name| (imports::circles(graph_of(&name)), name)).collect();
    assert!(circles.len() > 10);
    circles.retain(|(files, _)| !files.is_empty());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn each_crate_is_ignorant_of_what_is_not_its_job() {
    for (name, words) in [
        // Caliper's backend must know that Caliper can wrap MPI by itself, but not our sources.
        ("rangemark", &["\"MPI_Init\"", "\"bytes\"", "SLURM", "OMPI_", "tracing::"][..]),
        ("rangemark-os", &["Annotat", "Domain"]),
        ("rangemark-recorder", &["Annotator", "MPI", "CUDA", "cuda", "SLURM"]),
        ("rangemark-format", &["std::"]),
        ("rangemark-profile", &["println!", "stdout", "stderr", "indicatif", "clap", "\"--"]),
        ("rangemark-cli", &["prost", "rangemark_format::totals"]),
    ] {
        for file in sources(&source_directory(name)) {
            let code = code(&file);
            let known = words.iter().find(|word| code.contains(**word));
            assert_eq!(known, None, "{} knows that", file.display());
        }
    }
}

/// How many times `code` asks for the platform, or uses what only some platforms have.
fn platform_uses(code: &str) -> usize {
    let anywhere = [
        "target_os",
        "target_arch",
        "target_env",
        "target_family",
        "target_vendor",
        "libc::",
        "std::os::",
    ];
    // Outside a condition, `windows` is an ordinary word.
    let rests =
        ["cfg(", "cfg!(", "cfg_attr("].into_iter().flat_map(|start| code.split(start).skip(1));
    let conditions = rests.map(|rest| {
        let mut depth = 1;
        let is_end = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        rest.split(is_end).next().unwrap()
    });
    let words = conditions.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| ["unix", "windows"].contains(word)).count()
        + anywhere.iter().map(|word| code.matches(word).count()).sum::<usize>()
}

#[test]
fn each_way_to_ask_for_the_platform_is_noticed() {
    for code in [
        "#[cfg(unix)]",
        "cfg!(windows)",
        "#[cfg(not(unix))]",
        "#[cfg(any(all(test, doc), windows))]",
        "#[cfg_attr(unix, inline)]",
        "#[cfg(target_family = \"wasm\")]",
    ] {
        assert_eq!(platform_uses(code), 1, "{code}");
    }
    assert_eq!(platform_uses("cfg!(not(test)) && takes.windows"), 0);
}

/// Bare metal, where the facade takes no `String` as a field.
const HAS_NO_STD: &str = r#"target_os = "none""#;

#[test]
fn only_os_knows_the_platform() {
    // These only choose which code a platform gets: the engine or its hollow twin, and the backends.
    let choosers = ["lib.rs", "model/misuse.rs", "backend/mod.rs", "nvtx/mod.rs"];
    for name in [
        "rangemark",
        "rangemark-cli",
        "rangemark-format",
        "rangemark-profile",
        "rangemark-recorder",
        "rangemark-tracing",
    ] {
        let root = source_directory(name);
        let is_exempt = |file: &PathBuf| {
            file.starts_with(root.join("os")) || choosers.iter().any(|it| file.ends_with(it))
        };
        let mut files = sources(&root);
        files.retain(|file| {
            !is_exempt(file) && platform_uses(&code(file).replace(HAS_NO_STD, "")) > 0
        });
        assert_eq!(files, [""; 0].map(PathBuf::from), "these know the platform");
    }
}
