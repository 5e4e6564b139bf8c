//! The data of the chart of steps.

use rangemark_profile::{Pace, Profile, StepTime};
use serde::Serialize;

/// The steps of each run.
#[derive(Debug, Serialize)]
pub(crate) struct Steps(Vec<Series>);

#[derive(Debug, Serialize)]
struct Series {
    /// Which run it is, if there are two.
    title: &'static str,
    count: u64,
    median: u64,
    /// Whether they are from totals, where a point may be the mean of several steps.
    means: bool,
    points: Vec<Point>,
}

#[derive(Debug, Serialize)]
struct Point {
    number: u64,
    start: u64,
    time: u64,
    pace: &'static str,
}

impl Steps {
    pub(crate) fn new(runs: &[(&'static str, &Profile)]) -> Option<Self> {
        let point = |StepTime { number, start, time, pace }| {
            let pace = match pace {
                Pace::WarmUp => "warm-up",
                Pace::Usual => "steady",
                Pace::Outlier => "outlier",
            };
            Point { number, start, time, pace }
        };
        let series = |&(title, profile): &(_, &Profile)| {
            let (steps, points) = (profile.steps()?, profile.step_times());
            let points = Vec::from_iter(points.into_iter().map(point));
            (!points.is_empty()).then_some(Series {
                title,
                count: steps.count,
                median: steps.median,
                means: profile.processes.iter().any(|process| !process.has_whole_timeline),
                points,
            })
        };
        let all = Vec::from_iter(runs.iter().filter_map(series));
        (!all.is_empty()).then_some(Self(all))
    }
}
