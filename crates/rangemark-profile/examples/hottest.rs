//! Lists the ranges with the most self time: `cargo run --example hottest -- TRACE...`

use std::cmp::Reverse;

use rangemark_profile::text::duration;
use rangemark_profile::{Profile, Query, Trace};

fn main() -> anyhow::Result<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let profile = Profile::read(&mut Trace::open(&paths)?, &Query::default())?;

    let mut rows: Vec<_> = profile.rows().collect();
    rows.sort_by_key(|row| Reverse(row.times.self_time));
    for row in rows.iter().take(10) {
        println!("{:>10}  {}", duration(row.times.self_time), row.path.join(" > ").escape_debug());
    }
    for caveat in profile.caveats() {
        println!("{caveat}");
    }
    Ok(())
}
