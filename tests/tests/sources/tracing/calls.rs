//! Which spans are one call, and under what they lie.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rangemark_tests::cli;
use rangemark_tests::recording::{self, ranges, report};
use tracing::{Instrument, Span, info_span, instrument};

use super::on_both;

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

#[instrument]
async fn db(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

#[async_trait::async_trait]
trait Store {
    async fn get(&self);
}

#[async_trait::async_trait]
impl Store for () {
    #[instrument]
    async fn get(&self) {
        db(2).await;
    }
}

#[test]
fn an_instrumented_future_is_one_call_across_join_spawn_and_cancellation() {
    #[instrument]
    async fn handler() {
        tokio::join!(db(5), db(5));
        tokio::spawn(db(2).instrument(info_span!("spawned"))).await.unwrap();
        ().get().await;
        let span = Span::current();
        let work = move || span.in_scope(|| info_span!("hash").in_scope(|| ()));
        tokio::task::spawn_blocking(work).await.unwrap();
        let never = std::future::pending::<()>().instrument(info_span!("cancelled"));
        tokio::time::timeout(Duration::from_millis(5), never).await.unwrap_err();
    }
    for keep in ["first", "totals"] {
        let runs = on_both(recording::scenario().env("RANGEMARK_TRACE_KEEP", keep), || {
            let runtime = runtime();
            let tasks = [(); 20].map(|()| runtime.spawn(handler()));
            tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        });
        for run in runs {
            let rows = [
                "handler 20",
                "handler/cancelled 20",
                "handler/db 40",
                "handler/get 20",
                "handler/get/db 20",
                "handler/hash 20",
                "handler/spawned 20",
                "handler/spawned/db 20",
            ];
            assert_eq!(ranges(&run, &["path", "count"]), rows, "{keep}");
            assert!(cli::figure(&report(&run, &[]), "handler/db", "min_ns") >= 5e6, "{keep}");
        }
    }
}

#[test]
fn a_stored_span_is_a_call_for_each_entry_where_it_was_entered() {
    let runs = on_both(recording::scenario(), || {
        let layers = info_span!("load").in_scope(|| [(); 8].map(|()| info_span!("layer")));
        for phase in [info_span!("prefill"), info_span!("decode")] {
            let _phase = phase.enter();
            for layer in layers.iter().cycle().take(24) {
                layer.in_scope(|| std::thread::sleep(Duration::from_micros(200)));
            }
        }
    });
    for run in runs {
        let rows = [
            "decode 1 null",
            "decode/layer 24 null",
            "load 1 null",
            "prefill 1 null",
            "prefill/layer 24 null",
        ];
        assert_eq!(ranges(&run, &["path", "count", "polls"]), rows);
    }
}

#[test]
fn a_named_parent_and_a_span_that_is_entered_on_a_worker_place_its_work() {
    let runs = on_both(recording::scenario(), || {
        let stage = info_span!("stage").entered();
        let (shared, given) = (Span::current(), info_span!("given"));
        std::thread::scope(|scope| {
            scope.spawn(|| info_span!(parent: &shared, "named").in_scope(|| ()));
            scope.spawn(|| shared.in_scope(|| info_span!("inside").in_scope(|| ())));
            scope.spawn(|| given.in_scope(|| ()));
        });
        drop(stage);
    });
    for run in runs {
        let rows = ["stage 1 0", "stage/given 1 0", "stage/inside 1 0", "stage/named 1 0"];
        assert_eq!(ranges(&run, &["path", "count", "inferred"]), rows);
    }
}

/// Serves 2000 requests with tower-http's spans, and prints what the client measured of the slow one.
fn serve() {
    use axum::extract::Path;
    #[instrument]
    async fn user(Path(ms): Path<u64>) {
        db(ms).await;
    }
    let router = axum::Router::new().route("/{ms}", axum::routing::get(user));
    let router = router.layer(tower_http::trace::TraceLayer::new_for_http());
    let runtime = runtime();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let mut client = BufReader::new(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
    runtime.spawn(axum::serve(listener, router).into_future());
    for number in 0..2000 {
        let (ms, start) = (if number == 1234 { 3000 } else { 0 }, Instant::now());
        let request = format!("GET /{ms} HTTP/1.1\r\nhost: x\r\n\r\n");
        client.get_mut().write_all(request.as_bytes()).unwrap();
        (&mut client).lines().find(|line| line.as_ref().unwrap().is_empty()).unwrap().unwrap();
        if ms > 0 {
            print!("{}", start.elapsed().as_nanos());
        }
    }
}

#[test]
fn an_axum_service_shows_its_one_slow_request_and_the_child_that_it_awaited() {
    for run in on_both(recording::scenario(), serve) {
        let rows = ["request 2000", "request/user 2000", "request/user/db 2000"];
        assert_eq!(ranges(&run, &["path", "count"]), rows);
        let report = report(&run, &["--slowest=3"]);
        let slowest = cli::rows(&report, "slowest", &["name", "slowest_child"]);
        assert_eq!(slowest, ["request user", "user db", "db null"]);
        let request = &report["slowest"][0];
        assert_eq!(request["fields"]["uri"], "/3000");
        let awaited = report["slowest"][1]["duration_ns"].as_u64().unwrap();
        assert!((3_000_000_000..run.stdout.parse().unwrap()).contains(&awaited), "{request}");
    }
}
