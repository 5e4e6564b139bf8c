//! The sentences above and below the tables.

use std::collections::BTreeSet;
use std::time::Duration;

use rangemark_profile::{ProcessSummary, Profile, Query, StepPart};

use crate::text::{count, counted, duration, quoted, quoted_name};

/// How many parts of a step its sentence names.
const MOST_PARTS: usize = 5;

/// The names of the programs that ran.
pub(crate) fn programs(profile: &Profile) -> String {
    let names = BTreeSet::from_iter(profile.processes.iter().map(|process| &*process.program));
    let names = Vec::from_iter(names.into_iter().filter(|name| !name.is_empty()));
    match &names[..] {
        [] => "A run".to_owned(),
        [first, _, _, _, ..] => {
            format!("{first} and {}", counted(names.len() as u64 - 1, "other program"))
        }
        few => few.join(", "),
    }
}

pub(crate) fn headline(profile: &Profile) -> String {
    let processes = &profile.processes;
    let hosts = processes.iter().map(|process| &process.host).collect::<BTreeSet<_>>().len();
    let ranks = processes.iter().filter(|process| process.rank.is_some()).count();
    let mut whose = match &processes[..] {
        [only] => only.name.clone(),
        all if all.iter().all(ProcessSummary::is_mpi_rank) => counted(ranks as u64, "MPI rank"),
        all if ranks == all.len() => counted(ranks as u64, "rank"),
        all => counted(all.len() as u64, "process"),
    };
    if hosts > 1 {
        whose += &format!(" on {}", counted(hosts as u64, "host"));
    }
    format!(
        "{whose}: {} from {} in {}",
        counted(profile.sum(|process| process.events), "event"),
        counted(profile.sum(|process| process.threads), "thread"),
        duration(profile.wall_time()),
    )
}

/// Says which part of the run is shown, if not all.
pub(crate) fn selection(query: &Query) -> Option<String> {
    let time = |word, time: Duration| {
        format!("{word} {}", duration(time.as_nanos().try_into().unwrap_or(u64::MAX)))
    };
    let numbers = query.steps.clone().map(|numbers| match numbers.into_inner() {
        (first, u64::MAX) => format!("steps from {first} on"),
        (first, last) if first == last => format!("step {first}"),
        (first, last) => format!("steps {first} to {last}"),
    });
    let parts = [
        query.steady.then(|| {
            if numbers.is_some() { "the steady ones of" } else { "the steady steps" }.to_owned()
        }),
        numbers,
        query.under.as_ref().map(|name| format!("under \"{name}\"")),
        query.from.map(|from| time("from", from)),
        query.to.map(|to| time("up to", to)),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Only {}.", parts.join(" ")))
}

/// Says what the steps are, and what a typical one is made of.
pub(crate) fn steps(profile: &Profile) -> Option<String> {
    let (steps, typical) = (profile.steps()?, profile.typical_step());
    let warm_up = if steps.warm_up > 0 {
        format!(", {} of them warm-up", count(steps.warm_up))
    } else {
        String::new()
    };
    let mut text = format!(
        "{} of {}{warm_up}. A steady step takes {}",
        counted(steps.count, "step"),
        quoted_name(&steps.name),
        duration(steps.median),
    );
    let on_gpu =
        |time: u64| if time > 0 { format!(" (GPU {})", duration(time)) } else { String::new() };
    // A brief profile has not read the steady steps apart, so its parts would hold the warm-up.
    let is_of_steady = profile.query.steps.is_none() && !profile.query.is_brief;
    if let Some(typical) = typical.filter(|_| is_of_steady) {
        let part = |it: &StepPart| {
            format!("{} {}{}", quoted_name(&it.name), duration(it.host), on_gpu(it.gpu))
        };
        let is_large = |it: &&StepPart| it.host.max(it.gpu) >= steps.median / 100;
        let parts =
            Vec::from_iter(typical.parts.iter().filter(is_large).take(MOST_PARTS).map(part));
        text += &on_gpu(typical.gpu);
        text += &if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
    }
    Some(text + ".")
}

pub(crate) fn efficiency(profile: &Profile) -> Option<String> {
    let efficiency = profile.efficiency()?;
    let shares = [efficiency.parallel(), efficiency.load_balance, efficiency.communication];
    let [parallel, balance, communication] = shares.map(|share| format!("{:.0}%", share * 100.0));
    Some(format!(
        "Parallel efficiency is {parallel}: load balance {balance}, times communication efficiency {communication}."
    ))
}

/// Suggests `diff` if the profile adds up separate runs.
pub(crate) fn advise_diff(profile: &Profile) -> Option<String> {
    let [before, after] = profile.separate_runs()?.map(|path| quoted(&path.to_string_lossy()));
    Some(format!(
        "These are separate runs, added together. To compare them: rangemark diff {before} {after}"
    ))
}
