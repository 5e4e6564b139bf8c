//! Finds which files of a crate use which others.
//!
//! A file uses another if it names something that is defined there, by any path and through any
//! re-export. A `pub use` only passes a name on, and is no use.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path such as `crate::engine::open`, or a module such as `engine::gate`.
type Names = Vec<String>;

/// For each file, by its path in `src`, the others that it uses.
pub(crate) type Graph = BTreeMap<String, BTreeSet<String>>;

pub(crate) fn sources(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The file without its comments and its unit tests.
pub(crate) fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

#[derive(Default)]
struct File {
    name: String,
    /// What each imported name stands for.
    imports: BTreeMap<String, Names>,
    /// The modules from which it imports everything.
    globs: Vec<Names>,
    /// All paths in it, but for those of re-exports.
    uses: Vec<Names>,
}

/// The tokens of `code`, with `::` as one and each brace as one.
fn tokens(code: TokenStream, out: &mut Vec<String>) {
    for token in code {
        match token {
            TokenTree::Group(group) => {
                let ends =
                    if group.delimiter() == Delimiter::Brace { ["{", "}"] } else { ["(", ")"] };
                out.push(ends[0].into());
                tokens(group.stream(), out);
                out.push(ends[1].into());
            }
            TokenTree::Punct(colon)
                if colon.as_char() == ':' && out.last().is_some_and(|it| it == ":") =>
            {
                out.last_mut().unwrap().push(':');
            }
            other => out.push(other.to_string()),
        }
    }
}

impl File {
    fn parse(name: String, code: &str) -> Self {
        let (mut file, mut words) = (Self { name, ..Self::default() }, Vec::new());
        tokens(code.parse().unwrap(), &mut words);
        let mut rest = &words[..];
        while let [first, second, ..] = rest {
            let before = &words[..words.len() - rest.len()];
            if first == "use" && second != "<" {
                let start = before.iter().rposition(|word| [";", "{", "}"].contains(&&**word));
                let is_public = before[start.map_or(0, |at| at + 1)..].contains(&"pub".to_owned());
                rest = file.use_tree(&rest[1..], Vec::new(), is_public);
            } else if second == "::" {
                let more = rest[1..].chunks(2).take_while(|pair| pair[0] == "::");
                let path: Names =
                    [first].into_iter().chain(more.map(|pair| &pair[1])).cloned().collect();
                rest = &rest[2 * path.len() - 1..];
                file.uses.push(path);
            } else {
                rest = &rest[1..];
            }
        }
        file
    }

    /// Reads what follows `path` in a `use`, and gives the words after that.
    fn use_tree<'a>(
        &mut self,
        words: &'a [String],
        mut path: Names,
        is_public: bool,
    ) -> &'a [String] {
        match words {
            [brace, ..] if brace == "{" => {
                let mut rest = words;
                while rest[0] != "}" {
                    let is_last_comma = rest[1] == "}";
                    rest = if is_last_comma {
                        &rest[1..]
                    } else {
                        self.use_tree(&rest[1..], path.clone(), is_public)
                    };
                }
                &rest[1..]
            }
            [star, rest @ ..] if star == "*" => {
                self.globs.push(path);
                rest
            }
            [dollar, rest @ ..] if dollar == "$" => self.use_tree(rest, path, is_public),
            [name, next, rest @ ..] => {
                path.extend((name != "self" || path.is_empty()).then(|| name.clone()));
                if next == "::" {
                    return self.use_tree(rest, path, is_public);
                }
                let alias = if next == "as" { &rest[0] } else { path.last().unwrap() };
                self.imports.insert(alias.clone(), path.clone());
                self.uses.extend((!is_public).then_some(path));
                &words[if next == "as" { 3 } else { 1 }..]
            }
            _ => unreachable!("a `use` ends with a semicolon"),
        }
    }
}

enum Target {
    Module(Names),
    /// Something that is defined in this module.
    Item(Names),
    Elsewhere,
}

struct Crate(BTreeMap<Names, File>);

impl Crate {
    fn resolve(&self, from: &[String], path: &[String]) -> Target {
        let mut module = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            match &**name {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ => match self.look_up(&module, name) {
                    Some(Target::Module(inner)) => module = inner,
                    Some(target) => return target,
                    None if index == 0 => return Target::Elsewhere,
                    None => return Target::Item(module),
                },
            }
        }
        Target::Module(module)
    }

    /// What `name` is in `module`, if it is a module of its own or is imported.
    fn look_up(&self, module: &[String], name: &str) -> Option<Target> {
        let (child, file) = ([module, &[name.to_owned()]].concat(), self.0.get(module)?);
        if self.0.contains_key(&child) {
            return Some(Target::Module(child));
        }
        if let Some(path) = file.imports.get(name) {
            return Some(if path[0] == name {
                Target::Elsewhere
            } else {
                self.resolve(module, path)
            });
        }
        let children = file.globs.iter().map(|glob| [module, glob].concat());
        children
            .filter(|child| self.0.contains_key(child))
            .find_map(|child| self.look_up(&child, name))
    }
}

/// The graph of a crate that has these files, each with its path in `src` and its code.
pub(crate) fn graph(files: impl IntoIterator<Item = (String, String)>) -> Graph {
    let parse = |(name, code): (String, String)| {
        let parts = name.trim_end_matches(".rs").split('/');
        let module = parts.filter(|part| !["lib", "main", "mod"].contains(part));
        (module.map(String::from).collect(), File::parse(name.clone(), &code))
    };
    let all = Crate(files.into_iter().map(parse).collect());
    let edges = |(module, file): (&Names, &File)| {
        let used = file.uses.iter().filter_map(|path| match all.resolve(module, path) {
            Target::Item(home) if home != *module => all.0.get(&home).map(|file| file.name.clone()),
            _ => None,
        });
        (file.name.clone(), used.collect())
    };
    all.0.iter().map(edges).collect()
}

/// The files that lie on a circle, with their uses of each other.
pub(crate) fn circles(mut graph: Graph) -> Graph {
    // A file that uses none of those left, or that none of them uses, is on no circle.
    loop {
        let is_used = |name: &String| graph.values().any(|uses| uses.contains(name));
        let is_free =
            |(name, uses): &(&String, &BTreeSet<String>)| uses.is_empty() || !is_used(name);
        let Some(free) = graph.iter().find(is_free).map(|(name, _)| name.clone()) else {
            return graph;
        };
        graph.remove(&free);
        graph.values_mut().for_each(|uses| _ = uses.remove(&free));
    }
}

#[test]
fn a_circle_is_found_through_re_exports_and_inline_paths() {
    let with_second = |code: &str| {
        let files = [
            ("lib.rs", "mod a; mod b;"),
            ("a/mod.rs", "mod one; pub(crate) use self::one::{One as First, other};"),
            ("a/one.rs", "use crate::b; fn other() { b::two() }"),
            ("b.rs", code),
        ];
        let files = files.map(|(name, code)| (name.to_owned(), code.to_owned()));
        Vec::from_iter(circles(graph(files)).into_keys())
    };
    for code in ["use crate::{a::{self, First}};", "fn two() { super::a::other() }"] {
        assert_eq!(with_second(code), ["a/one.rs", "b.rs"], "{code}");
    }
    assert_eq!(with_second("use std::a::First; pub use crate::a::other;"), [""; 0]);
}
