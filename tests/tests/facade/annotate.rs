//! The `#[annotate]` attribute.
#![allow(non_local_definitions, reason = "each test has the impls that it is about")]
#![allow(clippy::extra_unused_type_parameters, reason = "they are there to show in paths")]

use std::error::Error;
use std::fmt::Display;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rangemark::{Color, Domain, annotate, mark};
use rangemark_tests::{Log, Run, Scenario};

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
    let first = "push d@Solver::loop color=FFFF0000 payload=u32:3";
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
    assert!(size < 4096 + 1024, "{size} bytes");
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

fn finish<T>(future: impl Future<Output = T>) {
    assert!(pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_ready());
}

fn pushes(run: &Run) -> Vec<String> {
    let events = run.events("nvtx");
    events.iter().filter_map(|event| event.strip_prefix("push ")).map(str::to_owned).collect()
}

trait Forward {
    fn forward(&self);

    #[annotate]
    fn twice(&self) {}
}

struct Linear;
struct Stack<T, const N: usize>(T);

impl Forward for Linear {
    #[annotate]
    fn forward(&self) {}
}

impl<T: Forward, const N: usize> Forward for Stack<T, N> {
    #[annotate]
    fn forward(&self) {
        self.0.forward();
    }
}

#[test]
fn methods_of_one_name_are_told_apart_and_registered_once() {
    let run = Scenario::new().nvtx().run(|| (0..2).for_each(|_| Stack::<_, 1>(Linear).forward()));
    let (outer, inner) = ("push Stack::forward #", "push Linear::forward #");
    let first = ["register Stack::forward", outer, "register Linear::forward", inner, "pop", "pop"];
    assert_eq!(run.calls("nvtx")[1..], [&first[..], &[outer, inner, "pop", "pop"]].concat());
}

#[test]
fn a_method_is_named_by_its_type_or_else_by_its_trait() {
    macro_rules! forward {
        ($([$($generics:tt)*] $type:ty),+) => {$(
            impl<$($generics)*> Forward for $type {
                #[annotate]
                fn forward(&self) {}
            }
        )+};
    }
    forward!([] u32, [] &mut Linear, [] Vec<fn() -> u8>, [T] [T], [] (Linear, Linear));
    forward!([] dyn Display + Send, [] fn() -> Linear);
    trait Blanket {
        fn blanket(&self);
    }
    impl<T> Blanket for T {
        #[annotate]
        fn blanket(&self) {}
    }
    impl dyn Forward {
        #[annotate]
        fn erased(&self) {}
    }
    let run = Scenario::new().nvtx().run(|| {
        1.forward();
        Forward::forward(&&mut Linear);
        Vec::<fn() -> u8>::new().forward();
        <dyn Display + Send>::forward(&1);
        [1][..].forward();
        (Linear, Linear).forward();
        <fn() -> Linear>::forward(&((|| Linear) as _));
        Linear.twice();
        Linear.blanket();
        <dyn Forward>::erased(&Linear);
    });
    let by_type = ["u32::forward", "Linear::forward", "Vec::forward", "Display::forward"];
    let by_trait = ["Forward::twice", "Blanket::blanket", "Forward::erased"];
    assert_eq!(pushes(&run), [&by_type[..], &["Forward::forward"; 3], &by_trait].concat());
}

#[allow(non_snake_case)]
mod Elsewhere {
    use super::*;

    #[annotate]
    pub(super) fn free<T>() {}

    impl<T> Stack<T, 2> {
        #[annotate]
        pub(super) fn unit<U>() {}
    }

    impl Default for Linear {
        #[annotate]
        fn default() -> Self {
            Self
        }
    }
}

#[test]
fn a_free_function_keeps_its_name_wherever_it_is() {
    #[allow(non_camel_case_types)]
    struct vec3;
    impl vec3 {
        #[annotate]
        fn new() -> Self {
            #[annotate]
            fn helper() {}
            helper();
            Self
        }
    }
    impl<T> Stack<T, 3> {
        #[annotate]
        async fn load<U>() {
            #[annotate]
            async fn inner() {}
            inner().await;
        }
    }
    let run = Scenario::new().nvtx().run(|| {
        Elsewhere::free::<Linear>();
        Stack::<u8, 2>::unit::<Linear>();
        let _ = (<Linear as Default>::default(), vec3::new());
        finish(Stack::<u8, 3>::load::<Linear>());
    });
    let names = "free Stack::unit Linear::default vec3::new helper Stack::load inner";
    assert_eq!(pushes(&run).join(" "), names);
}

#[test]
fn a_block_names_its_type_even_if_that_looks_like_a_function() {
    #[allow(non_camel_case_types)]
    struct vec3;
    #[annotate]
    impl vec3 {
        fn warm_up() {}
    }
    assert_eq!(pushes(&Scenario::new().nvtx().run(vec3::warm_up)), ["vec3::warm_up"]);
}

#[test]
fn a_block_annotates_each_method_once() {
    struct Solver(u32);
    #[annotate(domain: D, payload: 1)]
    impl Solver {
        const START: Self = Self::new();
        const fn new() -> Self {
            Self(7)
        }
        fn step(&self) {}
        async fn wait(&self) {}
        #[annotate]
        fn repeated(&self) {}
        #[rangemark::annotate(payload: self.0, fields: [type = "cg", level], "level {level}")]
        async fn refine(&self, level: u8) {}
    }
    #[annotate]
    impl Drop for Solver {
        fn drop(&mut self) {}
    }
    let run = Scenario::new().run(|| {
        Log::install("nvtx");
        let solver = Solver::START;
        solver.step();
        finish(solver.wait());
        solver.repeated();
        std::thread::scope(|scope| {
            let refine = solver.refine(2);
            scope.spawn(|| finish(refine));
        });
    });
    let shared = ["step", "wait", "repeated"].map(|name| format!("d@Solver::{name} payload=i32:1"));
    assert_eq!(pushes(&run)[..3], shared);
    assert_eq!(pushes(&run)[3..], ["d@level 2 payload=u32:7", "Solver::drop"]);
}
