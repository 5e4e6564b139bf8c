//! A backend of your own: it totals the time under each name, here for three ways to sort.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rangemark::{Annotator, Domain, Event, InstallError, range};

#[derive(Default)]
struct Totals(Mutex<BTreeMap<String, (u32, Duration)>>);

thread_local! {
    static OPEN: RefCell<Vec<(String, Instant)>> = const { RefCell::new(Vec::new()) };
}

impl Annotator for Totals {
    fn push(&self, event: &Event) {
        OPEN.with_borrow_mut(|open| open.push((event.name().to_owned(), Instant::now())));
    }

    fn pop(&self, _: &Domain) {
        let (name, since) = OPEN.with_borrow_mut(Vec::pop).expect("the facade balances the calls");
        let elapsed = since.elapsed();
        let mut totals = self.0.lock().unwrap();
        let (count, total) = totals.entry(name).or_default();
        *count += 1;
        *total += elapsed;
    }

    fn mark(&self, _: &Event) {}

    fn name_thread(&self, _: &str) {}
}

fn main() -> Result<(), InstallError> {
    let totals = Arc::new(Totals::default());
    rangemark::install(Arc::clone(&totals))?;

    for round in 1..=10u64 {
        let numbers: Vec<_> =
            (0..100_000).map(|i: u64| (i * round).wrapping_mul(0x9E37_79B9_7F4A_7C15)).collect();
        let sorted = |name: &str, sort: fn(&mut Vec<u64>)| {
            let mut numbers = numbers.clone();
            let _sort = range!("{name} sort");
            sort(&mut numbers);
            numbers
        };
        let expected = sorted("stable", |numbers| numbers.sort());
        assert_eq!(expected, sorted("unstable", |numbers| numbers.sort_unstable()));
        assert_eq!(expected, sorted("heap", heap_sort));
    }

    for (name, (count, total)) in totals.0.lock().unwrap().iter() {
        println!("{name:<14} {count} calls  {total:>10.2?}");
    }
    Ok(())
}

fn heap_sort(numbers: &mut Vec<u64>) {
    *numbers = std::collections::BinaryHeap::from(std::mem::take(numbers)).into_sorted_vec();
}
