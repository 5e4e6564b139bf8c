//! `cargo xtask bench`: rangemark's overhead beside its peers', against the budgets.

mod build;
mod cases;
mod measure;
mod samples;
mod table;

use anyhow::{Result, bail, ensure};

use cases::{Case, Quantity};
use samples::Samples;

#[derive(Default)]
struct Options<'a> {
    quick: bool,
    json: bool,
    /// Only the instruction counts, which are exact.
    counts: bool,
    /// Only the rows that have a budget, and so decide whether it passes.
    budgets: bool,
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
            "--budgets" => options.budgets = true,
            "--built" => options.built = true,
            _ if argument.starts_with('-') => bail!("bench has no option {argument}"),
            name => options.names.push(name),
        }
    }
    let mut cases = cases::all();
    for case in &mut cases {
        case.comparisons.retain(|comparison| !options.budgets || comparison.budget.is_some());
    }
    cases.retain(|case| !case.comparisons.is_empty() && options.selects(case));
    ensure!(!cases.is_empty(), "no case has {:?} in its name", options.names);

    let directory = match options.built {
        true => std::env::current_exe()?.with_file_name(""),
        false => build::all(&cases, options.counts)?,
    };
    let bench = measure::Bench { directory, quick: options.quick };

    let samples = measure_all(&bench, &cases)?;
    let rows = table::rows(&cases, &samples);
    println!("{}", if options.json { table::json(&rows) } else { table::text(&rows) });
    samples.report_noise();
    let missed = rows.iter().filter(|row| row.outcome() == Some(table::Outcome::Miss)).count();
    ensure!(missed == 0, "budgets missed: {missed}");
    Ok(())
}

/// Subjects take turns in rounds, so that a noisy spell hits all alike. One that has seldom found the
/// machine quiet gets up to six times its launches.
fn measure_all(bench: &measure::Bench, cases: &[Case]) -> Result<Samples> {
    let mut samples = Samples::default();
    for round in 0..if bench.quick { 2 } else { usize::MAX } {
        let (lacking, mut seen) = (samples.lacking(), Vec::new());
        for subject in cases.iter().flat_map(Case::subjects) {
            let due = subject.launches() * if lacking.contains(&subject) { 6 } else { 1 };
            if round < due && !seen.contains(&subject) {
                seen.push(subject);
                samples.add(subject, bench.measure(subject)?);
            }
        }
        if seen.is_empty() {
            break;
        }
        eprintln!("round {}: measured {} subjects", round + 1, seen.len());
    }
    Ok(samples)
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
