//! `cargo xtask test`: every test, with the outside tools that it needs.

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run, cargo};
use crate::tools;

/// A test marked `#[ignore = "needs TOOL, TOOL"]`.
struct Needy {
    name: String,
    tools: Vec<String>,
}

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let needy = needy_tests()?;
    let names: Vec<_> = needy.iter().flat_map(|test| &test.tools).map(String::as_str).collect();
    let missing = tools::provide(&names)?;

    let mut test = cargo("test --workspace --no-fail-fast");
    test.args(arguments).args(["--", "--include-ignored"]);
    let mut report = String::new();
    for tool in &missing {
        report += &format!("\n{} is missing. To install it: {}\n", tool.name, tool.install_line());
        for Needy { name, .. } in
            needy.iter().filter(|test| test.tools.iter().any(|t| t == tool.name))
        {
            report += &format!("  left out: {name}\n");
            test.args(["--skip", name]);
        }
    }
    let is_ci = std::env::var_os("CI").is_some_and(|value| value == "true");
    ensure!(missing.is_empty() || !is_ci, "CI must run every test\n{report}");
    let result = test.run();
    eprint!("{report}");
    result
}

fn needy_tests() -> Result<Vec<Needy>> {
    let mut tests = Vec::new();
    for path in shell::sources(&["rs"])? {
        let text = std::fs::read_to_string(shell::root().join(&path))?;
        let mut lines = text.lines().map(str::trim);
        while let Some(mark) = lines.find(|line| line.starts_with("#[ignore")) {
            let tools =
                mark.strip_prefix("#[ignore = \"needs ").and_then(|rest| rest.strip_suffix("\"]"));
            let name = lines.find_map(|line| line.strip_prefix("fn ")?.split('(').next());
            let (tools, name) = tools.zip(name).with_context(|| {
                format!(
                    "{}: `{mark}` must name the tools that a test function needs",
                    path.display()
                )
            })?;
            tests.push(Needy {
                name: name.into(),
                tools: tools.split(", ").map(Into::into).collect(),
            });
        }
    }
    Ok(tests)
}
