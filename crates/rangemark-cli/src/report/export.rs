//! The report as JSON or CSV. Both have the same rows with the same keys.

use std::io::{self, Write};

use rangemark_profile::{
    FieldSum, Finding, FindingKind, Label, ProcessSummary, Profile, Single, Timeline, WaitCause,
};
use serde_json::{Value, json};

use super::data::{self, Json, Row, row};
use super::rows::{Part, RangeRow, Report, Section, WorkRow};

/// Every key that a row may have. New ones go at the end.
const COLUMNS: &str = "kind name domain count total_ns self_ns mean_ns min_ns max_ns p50_ns p99_ns \
    unfinished unfinished_ns bytes depth path min mean max last ranks rank_count slowest_rank \
    imbalance process pid host rank thread tid gpu_ns gpu_self_ns kernels thread_max_ns \
    thread_slowest_rank wall_ns init_ns finalize_ns mpi_ns polling_ns outside_ns mpi_share peer \
    duration_ns start_ns clipped location payload fields gpu_inferred_ns gpu_max_ns \
    gpu_slowest_rank device busy_ns idle_ns doubtful_ns busy_share polls threads \
    busy_threads thread_imbalance inferred slowest_child slowest_child_ns sums finding \
    text cost_ns warm_up median_ns waiting_ns transfer_ns files_ns caused_ns after before \
    communication_ns exposed_ns";

/// Rows are made as they are written, since paths make them large.
type Rows<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl Report<'_> {
    fn sections(&self) -> impl Iterator<Item = (&'static str, Rows<'_>)> {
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
            let mut fields = row! {
                count: spread.count,
                total_ns: spread.total.sum,
                min_ns: spread.total.min,
                mean_ns: spread.total.mean(),
                max_ns: spread.total.max,
                bytes: spread.bytes,
                ranks: spread.ranks.to_string(),
                rank_count: spread.ranks.count(),
                slowest_rank: spread.total.slowest,
                imbalance: spread.total.imbalance(),
                thread_max_ns: spread.thread_total.max,
                thread_slowest_rank: spread.thread_total.slowest,
            };
            if spread.gpu.max > 0 {
                let gpu = &spread.gpu;
                fields.extend(
                    row!(gpu_ns: gpu.sum, gpu_max_ns: gpu.max, gpu_slowest_rank: gpu.slowest),
                );
            }
            self.row("ranks", label, fields, None)
        });
        let rank_times = self.profile.rank_times().map(|(_, process)| {
            let time = process.time;
            let fields = row! {
                wall_ns: time.wall,
                init_ns: time.init,
                finalize_ns: time.finalize,
                mpi_ns: time.mpi,
                polling_ns: time.polling,
                waiting_ns: time.waiting,
                transfer_ns: time.transfer(),
                files_ns: time.files,
                outside_ns: time.outside(),
                mpi_share: time.mpi_share(),
            };
            Row([row!(kind: "rank_time"), identity(process), fields].concat())
        });
        let pairs = self.pairs.rows.iter().map(|pair| {
            Row(row!(kind: "pair", rank: pair.from, peer: pair.to, count: pair.messages, bytes: pair.bytes))
        });
        let waits = self.profile.waits.iter().flat_map(|waits| &waits.causes).map(|cause| {
            let WaitCause { rank, name, after, before, caused } = cause.clone();
            Row(row!(kind: "wait", rank: rank, name: name, caused_ns: caused, after: after, before: before))
        });
        let sections: [(_, Rows); 8] = [
            ("ranges", Box::new(ranges)),
            ("marks", Box::new(marks)),
            ("counters", Box::new(counters)),
            ("ranks", Box::new(ranks)),
            ("rank_times", Box::new(rank_times)),
            ("pairs", Box::new(pairs)),
            ("waits", Box::new(waits)),
            ("slowest", Box::new(self.profile.slowest.iter().map(|single| self.single(single)))),
        ];
        let gpu = self.gpu_sections().into_iter();
        sections.into_iter().chain(gpu.map(|(key, rows)| (key, Box::new(rows.into_iter()) as Rows)))
    }

    /// The lists that JSON and CSV have if there was work on a GPU.
    fn gpu_sections(&self) -> Vec<(&'static str, Vec<Row>)> {
        if !self.has_gpu_work {
            return Vec::new();
        }
        let works = |kind: &str, section: &Section<WorkRow>| {
            let one = |row: &WorkRow| {
                Row(row! {
                    kind: kind,
                    name: row.name,
                    path: self.profile.path(row.node),
                    count: row.sum.count,
                    gpu_ns: row.sum.time,
                    bytes: row.sum.bytes,
                })
            };
            section.rows.iter().map(one).collect()
        };
        let (mut devices, mut idle) = (Vec::new(), Vec::new());
        for &(process, device) in &self.gpu.devices.rows {
            let fields = row! {
                kind: "device",
                name: device.model.as_deref(),
                device: device.number,
                gpu_ns: device.time,
                kernels: device.kernels,
                busy_ns: device.busy,
                communication_ns: device.communication,
                exposed_ns: device.exposed,
                idle_ns: device.idle,
                doubtful_ns: device.doubtful,
                busy_share: device.busy_share(),
            };
            devices.push(Row([fields, identity(process)].concat()));
            for it in &device.idle_in {
                let fields = row!(kind: "idle", device: device.number, path: it.path.clone(), idle_ns: it.time);
                idle.push(Row([fields, identity(process)].concat()));
            }
        }
        vec![
            ("kernels", works("kernel", &self.gpu.kernels)),
            ("copies", works("copy", &self.gpu.copies)),
            ("devices", devices),
            ("idle", idle),
        ]
    }

    fn range(&self, kind: &str, row: &RangeRow, part: &Part) -> Row {
        let (times, threads) = (&row.times, row.times.threads());
        let mut fields = row! {
            count: times.count,
            total_ns: times.total,
            wall_ns: times.wall(),
            self_ns: times.known_self(),
            mean_ns: times.finished.mean(),
            min_ns: times.finished.min(),
            max_ns: times.finished.max(),
            p50_ns: times.finished.percentile(50),
            p99_ns: times.finished.percentile(99),
            unfinished: times.unfinished,
            unfinished_ns: times.unfinished_total,
            bytes: times.bytes,
            busy_ns: times.polls.map(|polls| polls.busy),
            polls: times.polls.map(|polls| polls.count),
            threads: threads.map(|threads| threads.count),
            busy_threads: threads.map(|threads| threads.busy),
            thread_imbalance: threads.map(|threads| threads.imbalance),
            inferred: times.inferred,
        };
        if self.has_gpu_work {
            fields.extend(row! {
                gpu_ns: times.gpu.map(|gpu| gpu.total),
                gpu_self_ns: times.gpu.map(|gpu| gpu.self_time),
                kernels: times.gpu.map(|gpu| gpu.kernels),
                gpu_inferred_ns: times.gpu.map(|_| times.works.inferred),
            });
        }
        let wanted = &self.profile.query.sums;
        if !wanted.is_empty() {
            let sums = wanted
                .iter()
                .zip(&times.sums)
                .filter_map(|(key, sum)| Some((key.clone(), field_sum((*sum)?))));
            fields.extend(row!(sums: Value::from_iter(sums)));
        }
        if let Some(node) = row.node {
            fields.extend(row!(depth: row.branches.len(), path: self.profile.path(node)));
        }
        self.row(kind, row.label, fields, Some(part))
    }

    fn single(&self, single: &Single) -> Row {
        let mut all = row! {
            kind: "slowest",
            name: &*single.name,
            domain: &*single.domain,
            duration_ns: single.duration,
            busy_ns: single.busy,
            slowest_child: single.slowest_child.as_ref().map(|child| &*child.0),
            slowest_child_ns: single.slowest_child.as_ref().map(|child| child.1),
            start_ns: single.start,
            unfinished: u8::from(single.is_unfinished),
            clipped: single.is_cut,
            path: single.path.clone(),
            location: single.location.as_ref().map(ToString::to_string),
            payload: single.payload.clone(),
            fields: Value::from_iter(single.fields.iter().cloned()),
        };
        all.extend(identity(&self.profile.processes[single.process]));
        all.extend(row!(thread: &*single.thread_name, tid: single.tid));
        Row(all)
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

fn process(process: &ProcessSummary) -> Row {
    Row(row! {
        name: &*process.name,
        program: &*process.program,
        pid: process.pid,
        host: &*process.host,
        rank: process.rank,
        threads: process.threads,
        events: process.events,
        dropped_events: process.dropped_events,
        uncounted_events: process.uncounted_events,
        timeline: match process.timeline {
            Timeline::All => json!({"part": "all"}),
            Timeline::First { until_ns } => json!({"part": "first", "until_ns": until_ns}),
            Timeline::Last { from_ns } => json!({"part": "last", "from_ns": from_ns}),
            Timeline::None => json!({"part": "none"}),
        },
        drop_cause: drop_cause(process),
        metadata: Value::from_iter(process.metadata.clone()),
    })
}

/// As the mark that Perfetto shows for it.
fn drop_cause(process: &ProcessSummary) -> Option<String> {
    process.drop_cause.as_ref().map(|cause| format!("events dropped: {cause}"))
}

fn awaited_rank(finding: &Finding) -> Option<u32> {
    finding.rank.filter(|_| finding.kind == FindingKind::Waiting)
}

fn bound_by(finding: &Finding) -> Option<&'static str> {
    finding.kind.key().strip_suffix("_bound")
}

fn finding(finding: &Finding) -> Vec<(&'static str, Value)> {
    row!(text: &*finding.text, name: finding.name.clone(), rank: finding.rank, cost_ns: finding.cost)
}

fn steps(profile: &Profile) -> Option<Value> {
    let (steps, typical) = (profile.steps()?, profile.typical_step());
    let parts = typical.iter().flat_map(|typical| &typical.parts);
    let parts =
        parts.map(|part| json!({"name": part.name, "wall_ns": part.host, "gpu_ns": part.gpu}));
    Some(json!({
        "name": steps.name,
        "count": steps.count,
        "warm_up": steps.warm_up,
        "median_ns": steps.median,
        "gpu_ns": typical.as_ref().map(|typical| typical.gpu),
        "parts": Value::from_iter(parts),
    }))
}

fn field_sum(sum: FieldSum) -> Value {
    let whole = serde_json::Number::from_i128(sum.whole).filter(|_| sum.float.is_none());
    whole.map_or_else(|| sum.get().into(), Value::Number)
}

pub(super) fn json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (profile, gaps) = (report.profile, report.profile.gaps());
    let findings = profile.findings();
    let outside = profile.groups.iter().map(|group| group.outside);
    let mut head = row! {
        wall_ns: profile.wall_time(),
        dropped_events: profile.sum(|process| process.dropped_events),
        cut_off: profile.cut_off,
        incomplete: !gaps.is_empty(),
        gaps: Value::from_iter(gaps.iter().map(ToString::to_string)),
        caveats: Value::from_iter(profile.caveats().iter().map(ToString::to_string)),
        outside_ns: outside.fold(0, u64::saturating_add),
        awaited_rank: findings.iter().find_map(awaited_rank),
        steps: steps(profile),
        efficiency: profile.efficiency().map(|it| {
            json!({"parallel": it.parallel(), "load_balance": it.load_balance, "communication": it.communication})
        }),
    };
    if report.has_gpu_work {
        head.extend(row!(bound_by: findings.iter().find_map(bound_by)));
    }
    let mut json = Json::start(&Row(head), out)?;
    json.list(
        "findings",
        findings.iter().map(|it| Row([row!(kind: it.kind.key()), finding(it)].concat())),
    )?;
    for (key, rows) in report.sections() {
        json.list(key, rows)?;
    }
    json.list("processes", profile.processes.iter().map(process))?;
    json.finish()
}

/// One table, in which `kind` tells the sections apart.
pub(super) fn csv(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let gaps = report
        .profile
        .gaps()
        .into_iter()
        .map(|gap| Row(row!(kind: "incomplete", name: gap.to_string())));
    let lossy = report.profile.processes.iter().filter(|process| process.dropped_events > 0);
    let dropped = lossy.map(|process| {
        let (cause, count) = (drop_cause(process), process.dropped_events);
        Row([row!(kind: "dropped", name: cause, count: count), identity(process)].concat())
    });
    let rows = report.sections().flat_map(|(_, rows)| rows);
    let steps = report.profile.steps().map(|it| {
        Row(row!(kind: "steps", name: &*it.name, count: it.count, warm_up: it.warm_up, median_ns: it.median))
    });
    let findings = report.profile.findings();
    let findings = findings
        .iter()
        .map(|it| Row([row!(kind: "finding", finding: it.kind.key()), finding(it)].concat()));
    data::csv(COLUMNS, rows.chain(steps).chain(findings).chain(gaps).chain(dropped), out)
}
