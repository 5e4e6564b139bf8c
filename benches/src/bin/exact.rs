//! The measurements that are not averages of a timed loop.

use std::time::Instant;

use rangemark_benches::{size, subject};

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["repeat", name, count] => subject(name)(count.parse().expect("a count")),
        ["size", name] => println!("{}", size::per_call_site(name)),
        ["first", name] => {
            let (annotate, start) = (subject(name), Instant::now());
            annotate(1);
            println!("{}", start.elapsed().as_nanos());
        }
        _ => panic!("run `cargo xtask bench`"),
    }
}
