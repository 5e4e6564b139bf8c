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

#[test]
#[ignore = "needs nsys, sqlite3"]
fn nsight_shows_fields_and_counters() {
    let profile = nsys::profile(&Command::new(build::probe("fields", "nvtx")));
    let events = profile.query(
        "select kind, domain, name, rangeId, jsonText from events
        where kind in ('range', 'interval', 'mark') order by start",
    );
    let status = r#"mark|default|late fields||{"status":200}"#;
    assert_eq!(
        events,
        [
            r#"range|default|handle||{"id":-1,"load":0.5,"hit":"false","path":"\/"}"#,
            status,
            r#"range|default|handle||{"id":7,"load":0.5,"hit":"true","path":"\/\"é\""}"#,
            status,
            r#"range|default|late only||{"reason":"none"}"#,
            r#"mark|default|late fields||{"reason":"none"}"#,
            r#"interval|net|copy|1|[{"size":18446744073709551615,"payload":42,"from":"a"},{"to":""}]"#,
            r#"mark|net|late fields||{"status":500,"range id":1}"#,
            r#"mark|default|both||{"payload":1,"event payload":2.5}"#,
            "mark|default|depth||",
            "mark|default|depth||",
            "mark|default|loss||",
        ]
    );
    let samples =
        profile.query("select trim(data, char(10)) from GENERIC_EVENTS order by timestamp");
    assert_eq!(samples, [r#"{"depth":"3"}"#, r#"{"depth":"-4"}"#, r#"{"loss":"0.250000"}"#]);
}
