//! The `#[annotate]` attribute.

use std::error::Error;
use std::fmt::Display;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rangemark::{Color, Domain, annotate, mark};
use rangemark_tests::Scenario;

static D: Domain = Domain::new("d");

#[test]
fn a_function_is_a_range() {
    struct Solver(u32);
    impl Solver {
        #[annotate(domain: D, color: Color::RED, payload: self.0)]
        fn r#loop(&mut self) -> &mut u32 {
            &mut self.0
        }
    }
    #[annotate]
    fn parse(text: &str) -> Result<u8, Box<dyn Error>> {
        #![allow(clippy::needless_return)]
        let _range = "the function's own";
        return Ok(text.parse()?);
    }
    #[annotate(payload: 1, "load {name}")]
    fn load(name: String) -> impl Display {
        name
    }

    let run = Scenario::new().nvtx().run(|| {
        assert_eq!(*Solver(3).r#loop(), 3);
        assert!(parse("x").is_err());
        assert_eq!(load("a".into()).to_string(), "a");
    });
    let first = "push d@loop color=FFFF0000 payload=u32:3";
    let events = [first, "pop d", "push parse", "pop", "push load a payload=i32:1", "pop"];
    assert_eq!(run.events("nvtx"), events);
}

#[test]
fn an_async_function_is_a_range_for_each_poll_on_any_thread() {
    #[annotate]
    async fn wait_once() {
        let mut polls = 0..1;
        std::future::poll_fn(|_| polls.next().map_or(Poll::Ready(()), |_| Poll::Pending)).await;
    }
    #[annotate(payload: name.len(), "fetch {name}")]
    async fn fetch(name: String) -> Result<Box<dyn Display + Send>, Box<dyn Error + Send + Sync>> {
        let number: u8 = name.parse()?;
        drop(name);
        wait_once().await;
        if number == 0 {
            return Ok(Box::new("zero"));
        }
        Ok(Box::new(number))
    }
    fn poll<T>(future: std::pin::Pin<&mut impl Future<Output = T>>) -> Poll<T> {
        future.poll(&mut Context::from_waker(Waker::noop()))
    }

    let run = Scenario::new().nvtx().run(|| {
        let mut future = pin!(fetch("42".into()));
        assert!(poll(future.as_mut()).is_pending());
        mark!("between");
        let done = std::thread::scope(|scope| scope.spawn(|| poll(future)).join().unwrap());
        assert_eq!(done.map(|result| result.unwrap().to_string()), Poll::Ready("42".into()));
    });
    let one_poll = ["push fetch 42 payload=u64:2", "push wait_once", "pop", "pop"];
    assert_eq!(run.threads("nvtx"), [[&one_poll[..], &["mark between"]].concat(), one_poll.into()]);
}

#[test]
fn an_async_function_keeps_its_signature_and_about_its_size() {
    #[annotate]
    async fn leaf(not_sync: std::cell::Cell<u8>) -> Result<impl Display, Box<dyn Error + Send>> {
        let buffer = [not_sync.get(); 4096];
        std::future::ready(()).await;
        if std::hint::black_box(&buffer)[0] == 0 {
            return Err(Box::new(std::fmt::Error));
        }
        Ok(not_sync.get())
    }
    #[annotate]
    async fn middle() {
        let _ = leaf(1.into()).await;
    }
    #[annotate]
    async fn forever() -> ! {
        loop {
            middle().await;
        }
    }
    fn size_if_send(future: impl Future + Send) -> usize {
        size_of_val(&future)
    }
    let size = size_if_send(forever());
    assert!(size < 4096 + 512, "{size} bytes");
}

#[test]
fn an_async_function_that_starts_in_a_pause_shows_after_it() {
    #[annotate("worker {id}")]
    async fn worker(id: u8) {
        std::future::pending().await
    }
    let run = Scenario::new().nvtx().run(|| {
        let (mut worker, mut context) = (pin!(worker(1)), Context::from_waker(Waker::noop()));
        rangemark::pause();
        assert!(worker.as_mut().poll(&mut context).is_pending());
        rangemark::resume();
        assert!(worker.poll(&mut context).is_pending());
    });
    assert_eq!(run.events("nvtx"), ["push worker 1", "pop"]);
}
