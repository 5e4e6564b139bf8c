//! Scenarios for the recorder and the command. The first argument names one.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, clippy::multiple_unsafe_ops_per_block)]

mod hazards;
mod live;
mod long;
mod ranks;
mod shapes;
mod system;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let argument = arguments.get(1).map_or("", String::as_str);
    let number = || argument.parse::<u32>().unwrap();
    match &*arguments[0] {
        "overlap" => shapes::overlap(),
        "recursion" => shapes::recursion(),
        "stacked" => shapes::stacked(),
        "extremes" => shapes::extremes(),
        "names" => shapes::names(&arguments[1..]),
        "ranges" => shapes::ranges(number()),
        "threads" => shapes::threads(number()),
        "crowd" => shapes::crowd(number()),
        "flood" => shapes::flood(),
        "paths" => shapes::paths(),
        "named" => shapes::named(),
        "exit" => hazards::exit(argument),
        "busy" => hazards::busy(),
        "fork" => hazards::fork(argument == "raw"),
        "daemon" => hazards::daemon(),
        "rlimit" => hazards::rlimit(number()),
        "unnoticed" => hazards::unnoticed(),
        "unmappable" => hazards::unmappable(),
        "slow-disk" => hazards::slow_disk(),
        "low-priority" => hazards::low_priority(),
        "stalled" => hazards::stalled(),
        "copies" => hazards::copies(argument),
        "sprint" => live::sprint(),
        "hang" => live::hang(),
        "phases" => long::phases(number()),
        "unique" => long::unique(number()),
        "stuck" => long::stuck(),
        "latecomers" => long::latecomers(number()),
        "handed-over" => long::handed_over(number()),
        "launches" => long::launches(number()),
        "obey" => long::obey(),
        "vfork" => long::vfork(),
        "mapped" => long::mapped(number()),
        "hosts" => ranks::on_two_hosts(),
        "lopsided" => ranks::lopsided(),
        "ranks" => ranks::one_by_one(number()),
        "metadata" => {
            arguments[1..].chunks(2).for_each(|it| rangemark::source::metadata(&it[0], &it[1]));
            shapes::ranges(1);
        }
        "wait" => {
            let waiting = rangemark::range!("waiting");
            println!("begun");
            std::io::stdin().lines().next();
            drop(waiting);
            drop(rangemark::range!("woken"));
        }
        "silent" => assert!(rangemark::source::enabled()),
        other => panic!("no scenario {other}"),
    }
}
