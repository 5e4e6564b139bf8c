//! An annotated `async fn` is one call, under its parent.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rangemark::{annotate, range};
use rangemark_tests::recording::{self, perfetto_rows, ranges, report};
use rangemark_tests::{Scenario, assert_says, build, cli};

const MS: f64 = 1e6;

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}

/// Is pending this many times, and asks to be polled again each time.
async fn yields(mut times: u32) {
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        times.checked_sub(1).map_or(Poll::Ready(()), |left| {
            times = left;
            Poll::Pending
        })
    })
    .await;
}

fn poll(future: Pin<&mut impl Future>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[annotate]
async fn db(polls: u32) {
    yields(polls - 1).await;
}

#[annotate]
async fn handler() {
    db(3).await;
    let _render = range!("render");
}

/// Polls a handler to its end, each time on a new thread and after a wait.
fn handle_slowly() {
    let mut call = pin!(handler());
    while !std::thread::scope(|scope| scope.spawn(|| poll(call.as_mut())).join().unwrap()) {
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_call_has_its_waiting_its_polls_and_its_children_in_the_timeline_and_in_the_totals() {
    for keep in ["first", "last", "totals"] {
        let run = recording::scenario().env("RANGEMARK_TRACE_KEEP", keep).run(handle_slowly);
        let rows = ["handler 1 3", "handler/db 1 3", "handler/render 1 null"];
        assert_eq!(ranges(&run, &["path", "count", "polls"]), rows, "{keep}");
        let report = report(&run, &[]);
        let [total, wall, busy] =
            ["total_ns", "wall_ns", "busy_ns"].map(|key| cli::figure(&report, "handler/db", key));
        assert!(total == wall && total - busy >= 40.0 * MS, "{keep}: {total} {wall} {busy}");
    }
}

#[test]
fn the_slowest_ranges_are_calls_and_name_the_child_that_they_awaited() {
    let run = recording::scenario().run(handle_slowly);
    let slowest = report(&run, &["--slowest=9"]);
    let mut rows = cli::rows(&slowest, "slowest", &["path"]);
    rows.sort();
    assert_eq!(rows, ["handler", "handler/db", "handler/render"]);
    assert_eq!(slowest["slowest"][0]["slowest_child"], "db");
    let under = cli::sorted_rows(&report(&run, &["--under=db"]), "ranges", &["path", "count"]);
    assert_eq!(under, ["db 1"]);
}

#[test]
#[ignore = "needs perfetto"]
fn perfetto_shows_the_call_and_its_polls() {
    let run = recording::scenario().run(handle_slowly);
    let from = "slice s join track t on t.id = s.track_id where s.name = 'db' group by t.name order by t.name desc";
    let rows = perfetto_rows(&run, &["ifnull(t.name, 'thread')", "count(*)"], from);
    assert_eq!(rows, ["async calls 1", "thread 3"]);
}

#[test]
fn a_vendors_profiler_gets_each_poll_beside_the_recorder() {
    let run = recording::scenario().nvtx().run(|| runtime().block_on(db(2)));
    assert_eq!(run.events("nvtx"), ["push db", "pop", "push db", "pop"]);
}

#[async_trait::async_trait]
trait Store {
    async fn get(&self) -> u32;
}

struct Disk;

#[async_trait::async_trait]
impl Store for Disk {
    #[annotate]
    async fn get(&self) -> u32 {
        yields(1).await;
        7
    }
}

#[annotate]
fn boxed() -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(yields(2))
}

#[test]
fn calls_stay_under_their_parent_across_join_spawn_and_boxes() {
    #[annotate]
    async fn request() {
        tokio::join!(db(2), db(4));
        tokio::spawn(db(1)).await.unwrap();
        assert_eq!(Disk.get().await, 7);
        boxed().await;
        let parent = rangemark::current();
        let work = move || {
            let _inside = parent.enter();
            let _hash = range!("hash");
        };
        tokio::task::spawn_blocking(work).await.unwrap();
    }
    for keep in ["first", "totals"] {
        let run = recording::scenario().env("RANGEMARK_TRACE_KEEP", keep).run(|| {
            let runtime = runtime();
            let tasks = [(); 5].map(|()| runtime.spawn(request()));
            tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        });
        let rows = [
            "request 5",
            "request/Disk::get 5",
            "request/boxed 5",
            "request/db 15",
            "request/hash 5",
        ];
        assert_eq!(ranges(&run, &["path", "count"]), rows, "{keep}");
        assert_eq!(cli::figure(&report(&run, &[]), "request/db", "polls"), 35.0, "{keep}");
        run.assert_warnings(&[]);
    }
}

#[test]
fn a_cancelled_future_ends_where_it_is_dropped_and_one_that_is_forgotten_stays_open() {
    let run = recording::scenario().run(|| {
        let mut cancelled = Box::pin(handler());
        poll(cancelled.as_mut());
        std::thread::sleep(Duration::from_millis(30));
        drop(cancelled);
        drop(db(1));
        let mut forgotten = Box::pin(db(2));
        poll(forgotten.as_mut());
        std::mem::forget(forgotten);
    });
    let rows = ["db 1 1", "handler 1 0", "handler/db 1 0"];
    assert_eq!(ranges(&run, &["path", "count", "unfinished"]), rows);
    assert!(cli::figure(&report(&run, &[]), "handler/db", "total_ns") >= 30.0 * MS);
}

#[test]
fn the_gate_sees_a_longer_await() {
    let [quick, slow] = ["1", "2000"].map(|ms| {
        recording::scenario().env("WAIT", ms).run(|| {
            #[annotate]
            async fn wait(ms: u64) {
                tokio::time::sleep(Duration::from_millis(ms)).await;
            }
            runtime().block_on(wait(std::env::var("WAIT").unwrap().parse().unwrap()));
        })
    });
    let mut diff = cli::command(&["diff", "--fail-above=10%"]);
    diff.args([&quick, &slow].map(|run| run.directory.path().join("traces")));
    let diff = Scenario::new().may_fail().command(&mut diff);
    assert_eq!(diff.status.code(), Some(1), "{}", diff.stdout);
    let table = build::output(cli::command(&["report"]).arg(slow.directory.path().join("traces")));
    assert_says(&table, &["busy", "polls"]);
}

#[test]
fn a_live_future_with_fields_takes_a_few_hundred_bytes() {
    #[annotate(fields: [id, route = "/users"])]
    async fn connection(id: u32) {
        yields(1).await;
    }
    const FUTURES: u32 = 200_000;
    fn resident_bytes() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        1024 * line.trim().trim_end_matches(" kB").parse::<usize>().unwrap()
    }
    let run = recording::scenario().run(|| {
        let before = resident_bytes();
        let mut live: Vec<_> = (0..FUTURES).map(|id| Box::pin(connection(id))).collect();
        assert!(live.iter_mut().all(|future| !poll(future.as_mut())));
        let each = (resident_bytes() - before) / FUTURES as usize;
        assert!(each < 500, "{each} bytes");
        assert!(live.iter_mut().all(|future| poll(future.as_mut())));
    });
    assert_eq!(ranges(&run, &["path", "count", "polls"]), ["connection 200000 400000"]);
}
