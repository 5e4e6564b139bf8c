//! From samples to figures. The budgets are for a quiet machine, and a shared one is quiet only now
//! and then: other work on the same core can make code take twice as long, but not the clock.
//!
//! So probes go around each sample, and only they decide whether it counts. Its own value has no say,
//! or the figure would leave out the times when rangemark itself is slow.

use std::collections::HashMap;

use super::cases::Subject;

/// The machine is quiet while a probe takes at most this many times as long as the quick ones.
const TOLERANCE: f64 = 1.15;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) value: f64,
    /// The time of the slowest probe around it, or zero if it has none.
    pub(super) probe: f64,
}

/// Each subject's samples, launch by launch.
#[derive(Default)]
pub(super) struct Samples(HashMap<Subject, Vec<Vec<Sample>>>);

impl Samples {
    pub(super) fn add(&mut self, subject: Subject, launch: Vec<Sample>) {
        self.0.entry(subject).or_default().push(launch);
    }

    /// The mean of the middle half of the quiet samples. If those are too few, the next quietest make
    /// up the number. Unlike a median, it weighs in what only some samples pay, such as one more chunk.
    pub(super) fn figure(&self, subject: Subject) -> f64 {
        let mut samples = self.0[&subject].concat();
        samples.sort_by(|a, b| a.probe.total_cmp(&b.probe));
        let quiet = count_quiet(&samples, self.quick_probe(subject.cores()));
        samples.truncate(quiet.max(subject.enough_samples()));
        let mut values: Vec<_> = samples.iter().map(|it| it.value).collect();
        values.sort_by(f64::total_cmp);
        let middle = &values[values.len() / 4..values.len() - values.len() / 4];
        middle.iter().sum::<f64>() / middle.len() as f64
    }

    /// The timed subjects that have too few quiet samples. Each launch has its own luck with
    /// addresses and cores, so one launch can supply only its share.
    pub(super) fn lacking(&self) -> Vec<Subject> {
        let lacks = |(subject, quiet): &(Subject, Vec<usize>)| {
            let enough = subject.enough_samples();
            let share = enough.div_ceil(subject.launches());
            quiet.iter().map(|&count| count.min(share)).sum::<usize>() < enough
        };
        self.timed().filter(lacks).map(|(subject, _)| subject).collect()
    }

    pub(super) fn report_noise(&self) {
        let all = self.timed().flat_map(|(subject, _)| &self.0[&subject]).map(Vec::len).sum();
        let quiet: usize = self.timed().flat_map(|(_, quiet)| quiet).sum();
        if let Some(percent) = (100 * quiet).checked_div(all) {
            eprintln!("the machine was quiet for {percent}% of the samples");
        }
        if let lacking @ 1.. = self.lacking().len() {
            eprintln!("subjects with too few of those, whose figures include noise: {lacking}");
        }
    }

    /// The subjects that have probes, each with the number of quiet samples in each launch.
    fn timed(&self) -> impl Iterator<Item = (Subject, Vec<usize>)> {
        let mut quick = HashMap::new();
        self.0.iter().filter_map(move |(&subject, launches)| {
            let cores = subject.cores()?;
            let quick = *quick.entry(cores).or_insert_with(|| self.quick_probe(Some(cores)));
            Some((subject, launches.iter().map(|launch| count_quiet(launch, quick)).collect()))
        })
    }

    /// What a probe takes on a quiet machine. Cores may run at a lower clock when all are busy, so
    /// only subjects that use as many `cores` set the standard.
    fn quick_probe(&self, cores: Option<usize>) -> f64 {
        let alike = self.0.iter().filter(|(subject, _)| subject.cores() == cores);
        let mut probes: Vec<_> =
            alike.flat_map(|(_, all)| all).flatten().map(|it| it.probe).collect();
        let place = probes.len() / 200;
        *probes.select_nth_unstable_by(place, f64::total_cmp).1
    }
}

fn count_quiet(samples: &[Sample], quick_probe: f64) -> usize {
    samples.iter().filter(|sample| sample.probe <= TOLERANCE * quick_probe).count()
}

#[cfg(test)]
mod tests {
    use super::super::cases::{Listener, Quantity};
    use super::*;

    const ENOUGH: usize = 60;

    fn subject(name: &'static str, quantity: Quantity) -> Subject {
        Subject { name, listener: Listener::Nobody, quantity }
    }

    /// Each group is a count, a value and a probe. It is spread over the subject's launches.
    fn add(samples: &mut Samples, subject: Subject, groups: &[(usize, f64, f64)]) {
        for &(count, value, probe) in groups {
            for _ in 0..subject.launches() {
                samples.add(subject, vec![Sample { value, probe }; count / subject.launches()]);
            }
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
    fn one_quiet_launch_is_not_enough() {
        let (mut samples, ours) = (Samples::default(), subject("ours", Quantity::Time));
        let lacks = [500, 12, 12, 12, 11, 1].map(|count| {
            samples.add(ours, vec![Sample { value: 1.0, probe: 100.0 }; count]);
            samples.lacking() == [ours]
        });
        assert_eq!(lacks, [true, true, true, true, true, false]);
    }

    #[test]
    fn threads_that_share_the_registry_need_samples_of_each() {
        let [alone, sharing] = ["init", "layer"].map(|name| subject(name, Quantity::Threads(4)));
        let mut samples = Samples::default();
        for subject in [alone, sharing] {
            add(
                &mut samples,
                subject,
                &[(120, 10.0, 100.0), (120, 20.0, 150.0), (500, 90.0, 200.0)],
            );
        }
        assert_eq!([alone, sharing].map(|it| samples.figure(it)), [10.0, 15.0]);
        assert_eq!(samples.lacking(), [sharing]);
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
