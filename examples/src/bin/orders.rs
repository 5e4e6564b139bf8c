//! The program of docs/tutorial.md: it reads batches of orders, and drops those that it has seen.
//!
//! It looks for them in a list, and so gets slower with each batch. With `--set` it uses a set.

use std::collections::HashSet;

use tracing::instrument;

fn main() {
    rangemark_tracing::init();
    let mut seen = Seen::new(std::env::args().any(|argument| argument == "--set"));
    let mut total = 0;
    for number in 0..100 {
        let _batch = rangemark::range!(fields: [number], "batch");
        let mut orders = load(number);
        drop_repeats(&mut orders, &mut seen);
        total += price(&orders);
    }
    println!("total: {total}");
}

#[instrument(skip_all)]
fn drop_repeats(orders: &mut Vec<String>, seen: &mut Seen) {
    orders.retain(|order| seen.insert(order));
}

/// Each batch repeats the last ten orders of the one before.
#[instrument(skip_all)]
fn load(batch: u32) -> Vec<String> {
    (0..110).map(|line| format!("order-{:06}", batch * 100 + line)).collect()
}

/// The arithmetic stands for real work.
#[instrument(skip_all)]
fn price(orders: &[String]) -> u64 {
    let mix = |state: u64, round: u64| (state ^ (state >> 7)) % 1_000_003 + round;
    let price_of = |order: &String| (0..1000).fold(order.bytes().map(u64::from).sum(), mix) % 100;
    orders.iter().map(price_of).sum()
}

enum Seen {
    List(Vec<String>),
    Set(HashSet<String>),
}

impl Seen {
    fn new(is_set: bool) -> Self {
        if is_set { Self::Set(HashSet::new()) } else { Self::List(Vec::new()) }
    }

    /// Says whether the order is new.
    fn insert(&mut self, order: &String) -> bool {
        match self {
            Self::List(list) if list.contains(order) => false,
            Self::List(list) => {
                list.push(order.clone());
                true
            }
            Self::Set(set) => set.insert(order.clone()),
        }
    }
}
