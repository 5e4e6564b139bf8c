//! From samples to figures. The budgets are for a quiet machine, and a shared one is quiet only now
//! and then: other work on the same core can make code take twice as long, but not the clock.
//!
//! So probes go around each sample, and only they decide whether it counts. Its own value has no say,
//! or the figure would leave out the times when rangemark itself is slow.

use std::collections::HashMap;

use super::cases::Subject;

/// The machine is quiet while a probe takes at most this many times as long as the quick ones.
const TOLERANCE: f64 = 1.15;
/// A figure rests on at least this many samples.
const ENOUGH: usize = 60;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) value: f64,
    /// The time of the slowest probe around it, or zero if it has none.
    pub(super) probe: f64,
}

/// Each subject's samples, from the quickest probe to the slowest.
#[derive(Default)]
pub(super) struct Samples(HashMap<Subject, Vec<Sample>>);

impl Samples {
    pub(super) fn add(&mut self, subject: Subject, more: Vec<Sample>) {
        let samples = self.0.entry(subject).or_default();
        samples.extend(more);
        samples.sort_by(|a, b| a.probe.total_cmp(&b.probe));
    }

    /// The mean of the middle half of the quiet samples. If those are too few, the next quietest make
    /// up the number. Unlike a median, it weighs in what only some samples pay, such as one more chunk.
    pub(super) fn figure(&self, subject: Subject) -> f64 {
        let quiet = self.quiet(subject, self.quick_probe(subject.cores()));
        let counted = self.0[&subject].iter().take(quiet.max(ENOUGH));
        let mut values: Vec<_> = counted.map(|sample| sample.value).collect();
        values.sort_by(f64::total_cmp);
        let middle = &values[values.len() / 4..values.len() - values.len() / 4];
        middle.iter().sum::<f64>() / middle.len() as f64
    }

    /// The timed subjects that have too few quiet samples.
    pub(super) fn lacking(&self) -> Vec<Subject> {
        self.timed().filter_map(|(subject, quiet)| (quiet < ENOUGH).then_some(subject)).collect()
    }

    pub(super) fn report_noise(&self) {
        let all: usize = self.timed().map(|(subject, _)| self.0[&subject].len()).sum();
        let quiet: usize = self.timed().map(|(_, quiet)| quiet).sum();
        if let Some(percent) = (100 * quiet).checked_div(all) {
            eprintln!("the machine was quiet for {percent}% of the samples");
        }
        if let lacking @ 1.. = self.lacking().len() {
            eprintln!("{lacking} subjects had too few of those, so their figures include noise");
        }
    }

    /// The subjects that have probes, each with its number of quiet samples.
    fn timed(&self) -> impl Iterator<Item = (Subject, usize)> {
        let mut quick = HashMap::new();
        self.0.keys().filter_map(move |&subject| {
            let cores = subject.cores()?;
            let quick = *quick.entry(cores).or_insert_with(|| self.quick_probe(Some(cores)));
            Some((subject, self.quiet(subject, quick)))
        })
    }

    fn quiet(&self, subject: Subject, quick_probe: f64) -> usize {
        self.0[&subject].partition_point(|sample| sample.probe <= TOLERANCE * quick_probe)
    }

    /// What a probe takes on a quiet machine. Threads that share a core slow each other's probes, so
    /// only subjects that use as many `cores` set the standard.
    fn quick_probe(&self, cores: Option<usize>) -> f64 {
        let alike = self.0.iter().filter(|(subject, _)| subject.cores() == cores);
        let mut probes: Vec<_> = alike.flat_map(|(_, all)| all).map(|it| it.probe).collect();
        let place = probes.len() / 200;
        *probes.select_nth_unstable_by(place, f64::total_cmp).1
    }
}

#[cfg(test)]
mod tests {
    use super::super::cases::{Listener, Quantity};
    use super::*;

    fn subject(name: &'static str, quantity: Quantity) -> Subject {
        Subject { name, listener: Listener::Nobody, quantity }
    }

    /// Each group is a count, a value and a probe.
    fn add(samples: &mut Samples, subject: Subject, groups: &[(usize, f64, f64)]) {
        for &(count, value, probe) in groups {
            samples.add(subject, vec![Sample { value, probe }; count]);
        }
    }

    #[test]
    fn the_probes_choose_the_samples_even_if_others_are_quicker() {
        let (mut samples, ours) = (Samples::default(), subject("ours", Quantity::Time));
        add(&mut samples, ours, &[(500, 1.0, 116.0), (40, 20.0, 100.0), (40, 30.0, 114.0)]);
        assert_eq!((samples.figure(ours), samples.lacking()), (25.0, vec![]));
    }

    #[test]
    fn a_subject_that_never_found_the_machine_quiet_lacks_samples() {
        let [lucky, unlucky] = ["lucky", "unlucky"].map(|name| subject(name, Quantity::Time));
        let mut samples = Samples::default();
        add(&mut samples, lucky, &[(ENOUGH, 10.0, 100.0)]);
        add(&mut samples, unlucky, &[(500, 20.0, 200.0), (ENOUGH, 15.0, 150.0)]);
        assert_eq!((samples.figure(unlucky), samples.lacking()), (15.0, vec![unlucky]));
    }

    #[test]
    fn threads_have_a_standard_of_their_own_and_counts_need_none() {
        let [one, many, count] = [Quantity::Time, Quantity::Threads(16), Quantity::Instructions]
            .map(|quantity| subject("ours", quantity));
        let mut samples = Samples::default();
        add(&mut samples, one, &[(ENOUGH, 10.0, 100.0)]);
        add(&mut samples, many, &[(ENOUGH, 16.0, 160.0)]);
        add(&mut samples, count, &[(1, 90.0, 0.0)]);
        assert_eq!([one, many, count].map(|it| samples.figure(it)), [10.0, 16.0, 90.0]);
        assert_eq!(samples.lacking(), []);
    }
}
