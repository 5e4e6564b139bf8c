//! The shape of the code: imports point down, and no files import each other in a circle.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rangemark_tests::build;

/// From the top. The files beside `lib.rs` are above them all.
const LAYERS: [&str; 5] = ["api", "engine", "backend", "model", "os"];

fn sources(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The file without its comments and its unit tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first names of the paths that start with `prefix`: `a` and `b` for `PREFIX{a::x, b}`.
fn imports(code: &str, prefix: &str) -> Vec<String> {
    let word = |text: &str| {
        let is_word = |c: &char| c.is_alphanumeric() || *c == '_';
        text.trim_start().chars().take_while(is_word).collect::<String>()
    };
    let after = code.split(prefix).skip(1);
    after
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').map(word).collect(),
            None => vec![word(rest)],
        })
        .filter(|name| !name.is_empty())
        .collect()
}

#[test]
fn imports_point_down() {
    let root = build::root().join("crates/rangemark/src");
    for (index, layer) in LAYERS.iter().enumerate() {
        let files = sources(&root.join(layer));
        assert!(files.len() > 3, "{layer} has only {files:?}");
        for file in files {
            let (code, shown) = (code(&file), file.display());
            for name in imports(&code, "crate::") {
                assert!(LAYERS[index..].contains(&&*name), "{shown} uses crate::{name}");
            }
            // A path could also climb out of its layer by `super`.
            let depth = file.strip_prefix(&root).unwrap().iter().count();
            let climb = "super::".repeat(depth - usize::from(file.ends_with("mod.rs")));
            assert!(!code.contains(&climb), "{shown} uses {climb}");
        }
    }
}

#[test]
fn the_engine_knows_no_tool_and_no_source() {
    for file in sources(&build::root().join("crates/rangemark/src/engine")) {
        let code = code(&file).to_lowercase();
        // The stand-in for the engine lists the features that would bring the real one.
        for word in ["caliper", "mpi", "kokkos"].iter().filter(|_| !file.ends_with("hollow.rs")) {
            let mut words = code.split(|c: char| !c.is_alphanumeric());
            assert!(!words.any(|found| found == *word), "{} mentions {word}", file.display());
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for (directory, prefix) in [
        ("rangemark/src/api", "super::"),
        ("rangemark/src/engine", "super::"),
        ("rangemark/src/model", "super::"),
        ("rangemark-mpi/src", "crate::"),
    ] {
        let files = sources(&build::root().join("crates").join(directory));
        let name = |file: &Path| file.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut left: BTreeMap<_, _> =
            files.iter().map(|file| (name(file), imports(&code(file), prefix))).collect();
        assert!(left.values().flatten().any(|name| left.contains_key(name)), "{directory}");
        // Files that import none of those left are taken away, until only circles could remain.
        loop {
            let is_free = |(_, uses): &(&String, &Vec<String>)| {
                !uses.iter().any(|name| left.contains_key(name))
            };
            let Some(free) = left.iter().find(is_free).map(|(name, _)| name.clone()) else { break };
            left.remove(&free);
        }
        assert!(left.is_empty(), "in {directory}: {left:#?}");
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

#[test]
fn only_os_knows_the_platform() {
    for name in ["rangemark", "rangemark-cli", "rangemark-tracing"] {
        let root = build::root().join("crates").join(name).join("src");
        for file in sources(&root).iter().filter(|file| !file.starts_with(root.join("os"))) {
            // The facade's root allows dead code where a backend is missing, and that is all.
            let allowed = usize::from(file.ends_with("rangemark/src/lib.rs"));
            assert_eq!(
                platform_uses(&code(file)),
                allowed,
                "{} knows the platform",
                file.display()
            );
        }
    }
}
