//! Logs through `tracing`'s feature `log`, at the level of its first argument. With a second, it calls
//! `init` first.

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, line: &log::Record) {
        println!("{:?} {} {} {}", line.line(), line.level(), line.target(), line.args());
    }

    fn flush(&self) {}
}

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    if arguments.len() > 2 {
        rangemark_tracing::init();
    }
    log::set_logger(&Printer).unwrap();
    log::set_max_level(arguments[1].parse().unwrap());
    let load = tracing::info_span!("load", rows = 5, bytes = tracing::field::Empty).entered();
    tracing::debug_span!("detail").in_scope(|| tracing::debug!(step = 1));
    load.record("bytes", 40);
    tracing::error!(n = 3, kind = "x", "failed");
}
