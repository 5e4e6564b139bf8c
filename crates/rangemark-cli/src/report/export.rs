//! The report as JSON or CSV. Both have the same rows with the same keys.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::ser::Formatter;

use super::{Part, RangeRow, Report};
use crate::profile::{Label, ProcessSummary};
use crate::text::{is_unprintable, printable};

/// Every key that a row may have.
const COLUMNS: &str = "kind name domain count total_ns self_ns mean_ns min_ns max_ns p50_ns p99_ns \
    unfinished unfinished_ns bytes depth path min mean max last ranks rank_count slowest_rank \
    imbalance process pid host rank thread tid";

/// Keys and values, in the order that they are shown in.
struct Row(Vec<(&'static str, Value)>);

macro_rules! row {
    ($($key:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($key), Value::from($value))),*]
    };
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// Rows are made as they are written, since paths make them large.
type Rows<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl Report<'_> {
    fn sections(&self) -> [(&'static str, Rows<'_>); 4] {
        let ranges = self.parts.iter().flat_map(move |part| {
            let nested = part.nested.rows.iter().map(|row| ("range", row));
            let overlapping = part.overlapping.rows.iter().map(|row| ("start_end", row));
            nested.chain(overlapping).map(move |(kind, row)| self.range(kind, row, part))
        });
        let marks = self.parts.iter().flat_map(move |part| {
            let rows = part.marks.rows.iter();
            rows.map(move |&(label, count)| self.row("mark", label, row!(count: count), Some(part)))
        });
        let counters = self.parts.iter().flat_map(move |part| {
            part.counters.rows.iter().map(move |&(label, values)| {
                let fields = row! {
                    count: values.count,
                    min: values.min,
                    mean: values.mean(),
                    max: values.max,
                    last: values.last,
                };
                self.row("counter", label, fields, Some(part))
            })
        });
        let ranks = self.spreads.rows.iter().map(|&(label, spread)| {
            let fields = row! {
                count: spread.count,
                total_ns: spread.total.sum,
                min_ns: spread.total.min,
                mean_ns: spread.total.mean(),
                max_ns: spread.total.max,
                bytes: self.bytes(label, spread.payload),
                ranks: spread.ranks.to_string(),
                rank_count: spread.ranks.len(),
                slowest_rank: spread.total.slowest,
                imbalance: spread.total.imbalance(),
            };
            self.row("ranks", label, fields, None)
        });
        [
            ("ranges", Box::new(ranges)),
            ("marks", Box::new(marks)),
            ("counters", Box::new(counters)),
            ("ranks", Box::new(ranks)),
        ]
    }

    fn range(&self, kind: &str, row: &RangeRow, part: &Part) -> Row {
        let times = &row.times;
        let mut fields = row! {
            count: times.count,
            total_ns: times.total,
            self_ns: times.self_time,
            mean_ns: times.finished.mean(),
            min_ns: times.finished.min(),
            max_ns: times.finished.max(),
            p50_ns: times.finished.percentile(50),
            p99_ns: times.finished.percentile(99),
            unfinished: times.unfinished,
            unfinished_ns: times.unfinished_total,
            bytes: self.bytes(row.label, times.payload),
        };
        if let Some(node) = row.node {
            let lineage = self.profile.tree.lineage(node);
            let mut path: Vec<_> = lineage.map(|label| self.profile.labels.name(label)).collect();
            path.reverse();
            fields.extend(row!(depth: row.branches.len(), path: path));
        }
        self.row(kind, row.label, fields, Some(part))
    }

    /// `fields`, between what the row is and whose it is.
    fn row(
        &self,
        kind: &str,
        label: Label,
        fields: Vec<(&'static str, Value)>,
        part: Option<&Part>,
    ) -> Row {
        let labels = &self.profile.labels;
        let mut all = row!(kind: kind, name: labels.name(label), domain: labels.domain(label));
        all.extend(fields);
        if let Some(thread) = part.and_then(|part| part.group.thread.as_ref()) {
            all.extend(identity(&self.profile.processes[thread.process]));
            all.extend(row!(thread: &*thread.name, tid: thread.tid));
        }
        Row(all)
    }
}

fn identity(process: &ProcessSummary) -> Vec<(&'static str, Value)> {
    row!(process: &*process.name, pid: process.pid, host: &*process.host, rank: process.rank)
}

/// One object, with a line for each row.
pub(super) fn json(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let profile = report.profile;
    writeln!(out, "{{\n  \"wall_ns\": {},", profile.wall_time())?;
    writeln!(out, "  \"dropped_events\": {},", profile.sum(|process| process.dropped_events))?;
    write!(out, "  \"cut_off\": {}", profile.cut_off)?;
    for (key, rows) in report.sections() {
        json_list(key, rows, out)?;
    }
    json_list("processes", profile.processes.iter(), out)?;
    writeln!(out, "\n}}")
}

fn json_list(
    key: &str,
    items: impl Iterator<Item = impl Serialize>,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, ",\n  \"{key}\": [")?;
    let mut empty = true;
    for item in items {
        write!(out, "{}\n    ", if empty { "" } else { "," })?;
        item.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Inert))?;
        empty = false;
    }
    write!(out, "{}]", if empty { "" } else { "\n  " })
}

/// Also escapes what JSON allows in a string but a terminal acts on.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for piece in text.split_inclusive(is_unprintable) {
            match piece.chars().next_back().filter(|&c| is_unprintable(c)) {
                Some(c) => write!(out, "{}\\u{:04x}", piece.trim_end_matches(c), u32::from(c))?,
                None => out.write_all(piece.as_bytes())?,
            }
        }
        Ok(())
    }
}

/// One table, in which `kind` tells the sections apart.
pub(super) fn csv(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let lossy = report.profile.processes.iter().filter(|process| process.dropped_events > 0);
    let dropped = lossy.map(|process| {
        let (cause, count) = (process.drop_cause.as_deref(), process.dropped_events);
        Row([row!(kind: "dropped", name: cause, count: count), identity(process)].concat())
    });
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |cells: Vec<String>| {
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    write(COLUMNS.split(' ').map(str::to_owned).collect())?;
    for Row(fields) in report.sections().into_iter().flat_map(|(_, rows)| rows).chain(dropped) {
        let value = |column| fields.iter().find(|(key, _)| *key == column).map(|(_, value)| value);
        write(COLUMNS.split(' ').map(|column| cell(value(column))).collect())?;
    }
    writer.flush()
}

fn cell(value: Option<&Value>) -> String {
    let text = match value {
        None | Some(Value::Null) => return String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(path)) => {
            path.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" > ")
        }
        Some(number) => return number.to_string(),
    };
    // The apostrophe keeps a spreadsheet from running the text as a formula.
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", printable(&text))
}
