//! What the library keeps of a run for its timeline.

use std::path::Path;
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::thread::{scope, sleep};
use std::time::Duration;

use rangemark::{annotate, counter, range};
use rangemark_profile::lanes::{Focus, LaneKind, Lanes, Shape, Slice, Stretch};
use rangemark_profile::{Profile, Query, Trace};
use rangemark_tests::{build, recording};

use super::super::job::Job;
use super::{Desk, MS, Script, training};

fn read(traces: &Path, query: &Query) -> (Profile, Lanes) {
    let mut trace = Trace::open(&[traces]).unwrap();
    let profile = Profile::read(&mut trace, query).unwrap();
    let lanes = Lanes::read(&trace, &profile).unwrap();
    (profile, lanes)
}

fn slices(stretch: &Stretch) -> impl Iterator<Item = &Slice> {
    stretch.tracks.iter().flat_map(|track| &track.slices)
}

/// The slices of the whole, on the lanes of some kind.
fn on(lanes: &Lanes, is_wanted: fn(&LaneKind) -> bool) -> Vec<&Slice> {
    let tracks =
        lanes.stretches[0].tracks.iter().filter(|it| is_wanted(&lanes.lanes[it.lane].kind));
    tracks.flat_map(|track| &track.slices).collect()
}

/// Each row has as many slowest calls as it can, and the first is as long as the profile's longest.
#[track_caller]
fn assert_rows_agree(profile: &Profile, lanes: &Lanes) {
    for node in profile.tree.all().filter(|&node| profile.tree[node].times.count > 0) {
        let (times, path) = (&profile.tree[node].times, profile.path(node));
        let slowest = &lanes.rows.get(&node).unwrap_or_else(|| panic!("{path:?}")).slowest;
        assert_eq!(slowest.len() as u64, times.count.min(3), "{path:?}");
        assert_eq!(Some(slowest[0].duration), times.finished.max(), "{path:?}");
    }
}

#[test]
fn a_large_run_is_joined_but_for_a_typical_step_and_the_slowest() {
    let (profile, lanes) = read(&Desk::with([training(4000)]).path("t"), &Query::default());
    assert_rows_agree(&profile, &lanes);
    let [whole, typical, slow] = &lanes.stretches[..] else { panic!("{}", lanes.stretches.len()) };
    assert_eq!([typical.focus, slow.focus], [Focus::TypicalStep(2), Focus::SlowStep(25)]);
    assert!(whole.grain > 0 && slices(whole).count() <= 100_000);
    let parts = || slices(whole).filter(|it| &*it.name == "part");
    assert_eq!(parts().map(|it| it.count).sum::<u64>(), 160_000);
    assert_eq!(parts().map(|it| it.busy).sum::<u64>(), 320 * MS);
    for (stretch, start) in [(typical, 460 * MS), (slow, 690 * MS)] {
        let is_its =
            |it: &&Slice| &*it.name == "part" && (start..start + 8 * MS).contains(&it.start);
        assert_eq!((stretch.grain, slices(stretch).filter(is_its).count()), (0, 4000));
    }
}

#[test]
fn a_large_run_with_no_steps_has_detail_around_its_slowest_calls() {
    let mut script = Script::new(0);
    for number in 0..120_000 {
        script.range("request", if number == 90_000 { MS } else { 1000 });
    }
    let (_, lanes) = read(&Desk::with([script]).path("t"), &Query::default());
    let [whole, middle, slow, ..] = &lanes.stretches[..] else { panic!("no detail") };
    assert!(whole.grain > 0 && middle.focus == Focus::Middle && middle.grain == 0);
    assert!(matches!(slow.focus, Focus::SlowCall(_)) && slow.grain == 0);
    assert!(slices(slow).any(|it| (it.start, it.end) == (90 * MS, 91 * MS)));
}

#[test]
fn the_query_selects_the_calls_as_it_does_the_rows() {
    let desk = Desk::with([training(2)]);
    for query in [
        Query { steady: true, ..Query::default() },
        Query { steps: Some(3..=5), ..Query::default() },
        Query { under: Some("solve".into()), ..Query::default() },
        Query { by: Some("file".into()), ..Query::default() },
    ] {
        let (profile, lanes) = read(&desk.path("t"), &query);
        assert_rows_agree(&profile, &lanes);
        let calls: u64 = profile.rows().map(|row| row.times.count).sum();
        assert_eq!(slices(&lanes.stretches[0]).count() as u64, calls, "{query:?}");
    }
}

#[test]
fn a_range_that_never_ended_lasts_to_the_end() {
    let script = Script::new(0).push("main").wait(MS).range("last", MS).clone();
    let (_, lanes) = read(&Desk::with([script]).path("t"), &Query::default());
    let main = slices(&lanes.stretches[0]).next().unwrap();
    assert_eq!((main.start, main.end, main.shape), (0, 2 * MS, Shape::Unfinished));
}

#[test]
fn a_full_trace_is_drawn_only_as_far_as_its_timeline_goes() {
    for keep in ["first", "last"] {
        let scenario = recording::scenario().env("RANGEMARK_TRACE_KEEP", keep);
        let run = scenario.env("RANGEMARK_TRACE_LIMIT", "1M").run(|| {
            (0..200_000).for_each(|_| drop(range!("tiny")));
        });
        let (profile, lanes) = read(&run.directory.path().join("traces"), &Query::default());
        let (span, length) = (&lanes.stretches[0].span, profile.wall_time());
        assert_eq!([span.start == 0, span.end == length], [keep == "first", keep == "last"]);
    }
}

#[test]
fn the_end_of_mpi_is_neither_computing_nor_transfer() {
    let mut job = Job::new(2);
    (0..2).for_each(|rank| job.work(rank, "solve", 10));
    job.ranks.iter_mut().for_each(|rank| _ = rank.range("MPI_Finalize", 10 * MS));
    let (profile, _) = read(&Desk::with(job.ranks).path("t"), &Query::default());
    let strips = profile.waits.unwrap().strips;
    assert_eq!(strips.ranks[0][60], [strips.slice as f32, 0.0, 0.0]);
    assert_eq!(strips.ranks[0][180], [0.0; 3]);
}

#[annotate]
async fn handler() {
    let mut is_ready = false;
    let pending_once = |_: &mut Context| match std::mem::replace(&mut is_ready, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    };
    std::future::poll_fn(pending_once).await;
    let _chunk = range!("chunk");
}

#[test]
fn async_calls_workers_and_counters_have_their_lanes_and_their_rows() {
    let run = recording::scenario().run(|| {
        let mut calls = [Box::pin(handler()), Box::pin(handler())];
        for call in [0, 1, 0, 1] {
            _ = calls[call].as_mut().poll(&mut Context::from_waker(Waker::noop()));
            counter!("polled", call);
        }
        let (_stage, parent) = (range!("stage"), rangemark::current());
        let work = || {
            let _inside = parent.enter();
            let _chunk = range!("chunk");
        };
        scope(|scope| (0..2).for_each(|_| _ = scope.spawn(work)));
    });
    let (profile, lanes) = read(&run.directory.path().join("traces"), &Query::default());
    assert_rows_agree(&profile, &lanes);
    let places = lanes.rows.values().flat_map(|calls| &calls.locations);
    assert_eq!(places.filter(|it| it.file == file!()).count(), lanes.rows.len());

    let [first, second] = on(&lanes, |kind| *kind == LaneKind::Async)[..] else { panic!() };
    assert!(first.start < second.start && second.start < first.end);
    let on_threads = on(&lanes, |kind| matches!(kind, LaneKind::Thread { .. }));
    assert_eq!(on_threads.iter().filter(|it| it.shape == Shape::Poll).count(), 4);
    let samples = on(&lanes, |kind| matches!(kind, LaneKind::Counter(_)));
    let values = [0.0, 1.0, 0.0, 1.0].map(|value| Shape::Values([value; 3]));
    assert_eq!(Vec::from_iter(samples.iter().map(|it| it.shape)), values);
}

#[test]
fn a_pools_calls_go_to_the_rows_that_were_inferred_for_them() {
    let run = recording::scenario().run(|| {
        let (pool, all) =
            (rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap(), Barrier::new(4));
        let _pipeline = range!("pipeline");
        for stage in ["parse", "transform"] {
            let _stage = range!("{stage}");
            pool.broadcast(|_| {
                for _ in 0..10 {
                    let _chunk = range!("chunk");
                    all.wait();
                    sleep(Duration::from_millis(2));
                }
            });
        }
    });
    let (profile, lanes) = read(&run.directory.path().join("traces"), &Query::default());
    assert_eq!(profile.rows().map(|row| row.times.inferred).sum::<u64>(), 80);
    assert_rows_agree(&profile, &lanes);
}

#[test]
fn the_streams_of_a_real_gpu_hold_all_its_work() {
    for name in ["eager", "graph"] {
        let trace = build::root().join(format!("tests/fixtures/h200-{name}.pftrace.gz"));
        let (profile, lanes) = read(&trace, &Query::default());
        assert_rows_agree(&profile, &lanes);
        let work = on(&lanes, |kind| matches!(kind, LaneKind::Stream { .. }));
        assert_eq!(work.iter().map(|it| it.busy).sum::<u64>(), profile.gpu_time());
    }
}
