//! Spans in the recorder's trace, as Perfetto reads them.

use rangemark_tests::recording::{self, perfetto_rows};
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, debug_span, info, info_span, instrument};
use tracing_subscriber::prelude::*;

use super::on_both;

const ARGUMENTS: &str =
    "slice join args using (arg_set_id) where key glob 'debug.*' order by ts, key";

#[test]
#[ignore = "needs perfetto"]
fn a_slice_has_the_last_value_of_each_field_and_its_place_in_the_source() {
    let runs = on_both(recording::scenario(), || {
        print!("{}", line!() + 1);
        let span = info_span!("s", color = "red", payload = Empty);
        span.record("payload", 7).in_scope(|| span.record("payload", 8));
        info!(hit = false, "e");
    });
    for run in runs {
        let line: u32 = run.stdout.parse().unwrap();
        let source = |key| format!("extract_arg(slice.arg_set_id, 'source.{key}')");
        let columns =
            ["name", "key", "display_value", &source("file_name"), &source("line_number")];
        let rows = [("s debug.color red", 0), ("s debug.payload 8", 0), ("e debug.hit false", 2)];
        let rows = rows.map(|(row, offset)| format!("{row} {} {}", file!(), line + offset));
        assert_eq!(perfetto_rows(&run, &columns, ARGUMENTS), rows);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_parameter_called_category_keeps_its_value_past_the_cap() {
    #[instrument]
    fn list(category: &str) {}
    let values = || (0..5000).map(|number| format!("c{number}"));
    for run in on_both(recording::scenario(), || (0..5000).for_each(|n| list(&format!("c{n}")))) {
        assert!(values().eq(perfetto_rows(&run, &["display_value"], ARGUMENTS)));
        run.assert_warnings(&["too many distinct names"]);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_flow_leads_from_each_life_to_those_of_its_children_across_tasks_and_threads() {
    let run = recording::scenario().run(|| {
        let ranges = rangemark_tracing::layer().with_lifetimes(true);
        tracing_subscriber::registry().with(ranges.with_filter(LevelFilter::INFO)).init();
        let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
        let handle = |id: u32| async move {
            let row = async move { debug_span!("filtered").in_scope(|| info_span!("row", id)) };
            tokio::spawn(row.instrument(info_span!("query", id))).await.unwrap();
            drop(info_span!(parent: None, "unrelated", id));
        };
        for id in 0..2 {
            let request = info_span!("request", id);
            let task = runtime.spawn(handle(id).instrument(request.clone()));
            runtime.block_on(task).unwrap();
            drop(info_span!(parent: &request, "reply", id));
        }
    });
    let from = "flow join slice anchor on anchor.id = slice_out
        join slice parent on parent.id = anchor.parent_id join slice child on child.id = slice_in
        order by child.ts";
    let [of_parent, of_child] =
        ["parent", "child"].map(|slice| format!("extract_arg({slice}.arg_set_id, 'debug.id')"));
    let flows =
        |id| ["request query", "query row", "request reply"].map(|f| format!("{f} {id} {id}"));
    assert_eq!(
        perfetto_rows(&run, &["parent.name", "child.name", &of_parent, &of_child], from),
        [flows(0), flows(1)].concat()
    );
}
