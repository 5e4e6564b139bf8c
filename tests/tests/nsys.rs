//! Under real Nsight Systems.

use std::process::Command;

use rangemark_tests::{build, nsys};

#[test]
#[ignore = "needs nsys, sqlite3"]
fn nsight_shows_every_attribute() {
    let profile = nsys::profile(&Command::new(build::probe("everything", "nvtx,tracing")));
    let thread = |column| {
        format!("(select text from events where kind = 'thread' and globalTid = e.{column})")
    };
    let events = profile.query(&format!(
        "select kind, domain, name, depth, iif(color, printf('%X', color), ''), category,
            coalesce(uint64Value, int64Value, doubleValue), textId is not null, {}, {}
        from events e where kind in ('range', 'interval', 'mark') order by start",
        thread("globalTid"),
        thread("endGlobalTid"),
    ));
    let transpose = "range|dtFFT|transpose|0|FFFF0000|7|42|1|main|";
    assert_eq!(
        events,
        [
            "range|default|step|0||||1|main|",
            "range|default|layer 0|1||||0|main|",
            transpose,
            "range|default|layer 1|1||||0|main|",
            transpose,
            "mark|default|checkpoint é|1|||-1|1|main|",
            "mark|default|queue depth|1|||1.5|1|main|",
            "range|default|pushed|1||||0|main|",
            "interval|dtFFT|request 7|0||||1|main|a-worker-with-a-long-name",
            "mark|default|on io|0||||0|io|",
            "range|default|load|1|FF0000FF||4096|1|main|",
            "mark|default|cache miss for 42|2||||0|main|",
        ]
    );
    let categories =
        profile.query("select domain, category, name from events where kind = 'category'");
    assert_eq!(categories, ["dtFFT|7|io"]);
}
