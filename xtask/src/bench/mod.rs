//! `cargo xtask bench`: rangemark's overhead beside its peers', with its gates and targets.

mod build;
mod cases;
mod measure;
mod table;

use std::collections::hash_map::{Entry, HashMap};

use anyhow::{Result, bail, ensure};

use cases::{Case, Quantity};

#[derive(Default)]
struct Options<'a> {
    quick: bool,
    json: bool,
    /// Only the instruction counts, which are exact.
    counts: bool,
    /// Only the rows that have a gate, and so decide whether it passes.
    gates: bool,
    /// Use the programs beside this executable, as on a machine with no cargo.
    built: bool,
    /// Only cases whose name holds one of these.
    names: Vec<&'a str>,
}

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let mut options = Options::default();
    for &argument in arguments {
        match argument {
            "--quick" => options.quick = true,
            "--json" => options.json = true,
            "--counts" => options.counts = true,
            "--gates" => options.gates = true,
            "--built" => options.built = true,
            _ if argument.starts_with('-') => bail!("bench has no option {argument}"),
            name => options.names.push(name),
        }
    }
    let mut cases = cases::all();
    for case in &mut cases {
        case.comparisons.retain(|comparison| !options.gates || comparison.gate.is_some());
    }
    cases.retain(|case| !case.comparisons.is_empty() && options.selects(case));
    ensure!(!cases.is_empty(), "no case has {:?} in its name", options.names);

    let directory = match options.built {
        true => std::env::current_exe()?.with_file_name(""),
        false => build::all(&cases, options.counts)?,
    };
    let bench = measure::Bench { directory, quick: options.quick };

    // A case and its peers are measured one after another, so they find the machine alike.
    let mut figures = HashMap::new();
    for case in &cases {
        eprintln!("measuring {}", case.name);
        for subject in case.subjects() {
            if let Entry::Vacant(figure) = figures.entry(subject) {
                figure.insert(bench.measure(subject)?);
            }
        }
    }
    let rows = table::rows(&cases, &figures);
    println!("{}", if options.json { table::json(&rows) } else { table::text(&rows) });
    let failed = rows.iter().filter(|row| row.passes_gate() == Some(false)).count();
    ensure!(failed == 0, "gates failed: {failed}");
    Ok(())
}

impl Options<'_> {
    fn selects(&self, case: &Case) -> bool {
        let is_named =
            self.names.is_empty() || self.names.iter().any(|name| case.name.contains(name));
        is_named
            && match case.ours.quantity {
                Quantity::Instructions => !self.built,
                Quantity::BuildTime => !self.counts && !self.quick && !self.built,
                _ => !self.counts,
            }
    }
}
