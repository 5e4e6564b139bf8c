//! The tables of the GPU's kernels, copies and devices.

use std::io;

use console::Style;
use rangemark_profile::{Device, NodeId, ProcessSummary, Profile};

use super::grid::Caption;
use super::page::{Line, Page};
use super::rows::{Section, WorkRow};
use crate::text::{bytes, count, counted, duration, place, printable, short_name};

/// Names in a table are cut here, even in a pipe. JSON and CSV have them whole.
const LONGEST_NAME: usize = 56;
const LONGEST_RANGE: usize = 28;
/// How many ranges a sentence lists.
const LISTED: usize = 3;

impl<'a> Page<'a> {
    pub(super) fn gpu_tables(&mut self) -> io::Result<()> {
        let rows = &self.report.gpu;
        let columns = [("range", 4), ("count", 3), ("GPU", 5), ("share", 2), ("mean", 1)];
        self.section("Kernels", &columns, &rows.kernels, |page, row| {
            let share = rows.share(row.sum.time);
            page.work_line(row, [share, duration(row.sum.time / row.sum.count.max(1))])
        })?;
        let columns = [("range", 4), ("count", 2), ("GPU", 5), ("bytes", 3), ("rate", 1)];
        self.section("Copies and sets", &columns, &rows.copies, |page, row| {
            let moved = row.sum.bytes.unwrap_or(0);
            let rate = moved as f64 * 1e9 / row.sum.time.max(1) as f64;
            page.work_line(row, [bytes(moved), format!("{}/s", bytes(rate as u64))])
        })?;
        let columns = [
            ("kernels", 1),
            ("GPU", 2),
            ("busy", 3),
            ("overlapped", 3),
            ("exposed", 4),
            ("idle", 4),
            ("busy share", 5),
            ("", 0),
        ];
        self.section("Devices", &columns, &rows.devices, |page, &(process, device)| {
            page.device_line(process, device)
        })?;
        self.paragraph(&inferred(self.report.profile).unwrap_or_default(), &Style::new().dim())
    }

    fn work_line(&self, row: &WorkRow, more: [String; 2]) -> Line<'a> {
        let profile = self.report.profile;
        let range = cut(profile.labels.name(profile.tree[row.node].label), LONGEST_RANGE);
        let cells = [range, count(row.sum.count), duration(row.sum.time)].into_iter().chain(more);
        (Caption::new(cut(&short_name(row.name), LONGEST_NAME), ""), cells.collect())
    }

    fn device_line(&self, process: &ProcessSummary, device: &Device) -> Line<'a> {
        let whose = match process.rank {
            Some(rank) => format!("rank {rank}, "),
            None if self.report.profile.processes.len() > 1 => format!("pid {}, ", process.pid),
            None => String::new(),
        };
        let model = device.model.as_ref().map(|model| format!(": {model}")).unwrap_or_default();
        let mut caption = Caption::new(format!("{whose}GPU {}{model}", device.number), "");
        let idle = device.idle_in.iter().take(LISTED);
        let idle: Vec<_> =
            idle.map(|it| format!("{} {}", duration(it.time), place(&it.path))).collect();
        if !idle.is_empty() {
            caption.details = format!("idle {}", idle.join(", "));
        }
        let share = device.busy_share();
        let is_doubtful = device.doubtful > device.watched() / 1000;
        let mut cells = vec![count(device.kernels)];
        cells.extend([device.time, device.busy].map(duration));
        let communication = [device.communication - device.exposed, device.exposed].map(duration);
        cells.extend(if device.communication > 0 { communication } else { Default::default() });
        cells.push(duration(device.idle));
        cells.push(format!("{}{:.1}%", if is_doubtful { "≥ " } else { "" }, share * 100.0));
        cells.push(self.bar(share, share));
        (caption, cells)
    }
}

fn cut(text: &str, room: usize) -> String {
    super::grid::shorten(&printable(text), room).into_owned()
}

/// Says which ranges have GPU time that they did not launch themselves.
fn inferred(profile: &Profile) -> Option<String> {
    let time = |node: &NodeId| profile.tree[*node].times.works.inferred;
    let nodes = Section::largest(profile.tree.all().filter(|node| time(node) > 0), LISTED, time);
    let each = |node| format!("{} {}", duration(time(node)), place(&profile.path(*node)));
    let mut parts: Vec<_> = nodes.rows.iter().map(each).collect();
    parts.extend(
        (nodes.omitted > 0)
            .then(|| format!("and more in {}", counted(nodes.omitted as u64, "range"))),
    );
    (!parts.is_empty()).then(|| {
        format!(
            "Inferred GPU time: {}. A thread with no open range launched it, in step with that \
             range's calls.",
            parts.join(", ")
        )
    })
}
