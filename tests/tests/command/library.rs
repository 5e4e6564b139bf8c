//! `rangemark-profile` as a library.

use std::sync::{Arc, Mutex};

use rangemark::range;
use rangemark::source::{self, Annotation};
use rangemark_profile::{Caveat, Gap, Loss, Observer, Profile, Query, Task, Trace, Warning};
use rangemark_tests::recording::{self, Recorded, probe};
use rangemark_tests::{build, cli};

fn read(path: &std::path::Path) -> Profile {
    Profile::read(&mut Trace::open(&[path]).unwrap(), &Query::default()).unwrap()
}

#[test]
fn a_domain_may_be_called_mpi_or_cuda() {
    let run = recording::scenario().run(|| {
        source::metadata("mpi.rank", "0");
        let _step = range!("step");
        drop(Annotation::new("MPI_Init").domain(source::domain("MPI")).payload(8).range());
        let _launcher = Annotation::new("launcher").domain(source::domain("CUDA")).range();
        Annotation::new("any name").launch(1);
        Annotation::new("kernel").device_work(source::DeviceWork::new(0, 0, 1000..1700, 1));
    });
    let profile = read(&run.directory.path().join("traces"));
    let mut rows: Vec<_> = profile
        .rows()
        .map(|row| (row.path.join("/"), row.times.bytes, row.times.gpu.map(|gpu| gpu.self_time)))
        .collect();
    rows.sort();
    let expected = [
        ("step", None, Some(0)),
        ("step/MPI_Init", None, None),
        ("step/launcher", None, Some(700)),
    ];
    assert_eq!(rows, expected.map(|(path, bytes, gpu)| (path.to_owned(), bytes, gpu)));
    let process = &profile.processes[0];
    assert_eq!((process.time.init, process.ending.is_in_job), (0, false));
}

#[test]
fn the_cause_of_a_loss_has_a_type() {
    let scenario = recording::scenario().env("RANGEMARK_TRACE_LIMIT", "1M");
    let profile = read(&Recorded::by(scenario, &mut probe(&["phases", "50000"])).traces);
    let [Caveat::ShortTimeline { short, is_from_totals: true, .. }] = &profile.caveats()[..] else {
        panic!("{:?}", profile.caveats())
    };
    assert_eq!(short.cause.loss, Loss::SizeLimit);
}

#[test]
fn an_observer_hears_of_a_bad_file_and_of_the_end_of_the_reading() {
    #[derive(Default)]
    struct Log(Mutex<Vec<String>>);
    impl Observer for Log {
        fn progress(&self, task: Task, done: u64, total: u64) {
            self.0.lock().unwrap().extend((done == total).then(|| format!("{task:?} is done")));
        }

        fn warn(&self, warning: Warning) {
            let Warning::Skipped(errors) = warning else { panic!("{warning:?}") };
            self.0.lock().unwrap().push(format!("{} skipped", errors.len()));
        }
    }
    let (recorded, log) = (recording::record(&["recursion"]), Arc::new(Log::default()));
    std::fs::write(recorded.traces.join("wiped.pftrace"), [0; 4096]).unwrap();
    let mut trace = Trace::open_observed(&[&recorded.traces], log.clone()).unwrap();
    let profile = Profile::read(&mut trace, &Query::default()).unwrap();
    assert_eq!(*log.0.lock().unwrap(), ["1 skipped", "Reading is done"]);
    assert_eq!(profile.gaps(), [Gap::Unreadable]);
}

#[test]
fn the_rows_are_those_of_the_report_and_the_example_lists_them() {
    let recorded = recording::record(&["recursion"]);
    let show = |row: rangemark_profile::Row| format!("{} {}", row.path.join("/"), row.times.total);
    let rows: Vec<_> = read(&recorded.traces).rows().map(show).collect();
    assert_eq!(
        rows,
        cli::rows(&cli::report(&recorded.traces, &[]), "ranges", &["path", "total_ns"])
    );

    let arguments = ["--package=rangemark-profile", "--example=hottest"];
    let example = build::artifact(&arguments, "debug/examples/hottest");
    let listed = build::output(std::process::Command::new(example).arg(&recorded.traces));
    assert_eq!(listed.lines().count(), rows.len());
    assert!(listed.contains("  all > ping > pong\n"), "{listed}");
}
