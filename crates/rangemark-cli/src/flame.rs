//! `rangemark flame`: the call tree as an SVG flame graph.

use std::path::Path;

use anyhow::{Result, ensure};
use inferno::flamegraph::color::{Color, StrokeColor};
use inferno::flamegraph::{self, Options};

use crate::output;
use crate::profile::{Label, Profile};
use crate::text::printable;

/// No frame is wide enough for more, and each line repeats the names above it.
const LONGEST_NAME: usize = 200;

pub(crate) fn write(profile: &Profile, path: &Path) -> Result<()> {
    let is_trace = path.extension().is_some_and(|end| end == "pftrace");
    ensure!(!is_trace, "{} is a name for a trace, and -o names the picture", path.display());
    let mut lines = Vec::new();
    for group in &profile.groups {
        let thread = group.thread.as_ref().map(|thread| {
            let process = &profile.processes[thread.process].name;
            frame(&format!("{} (tid {} of {process})", thread.name, thread.tid))
        });
        for node in profile.tree.descendants(group.nested) {
            let lineage = profile.tree.lineage(node).map(|label| frame(&title(profile, label)));
            let mut frames: Vec<_> = lineage.chain(thread.clone()).collect();
            frames.reverse();
            if let own @ 1.. = profile.tree[node].times.self_time {
                lines.push(format!("{} {own}", frames.join(";")));
            }
        }
    }
    ensure!(!lines.is_empty(), "the traces hold no nested ranges to draw");
    let totals = profile.groups.iter().map(|group| profile.tree.total_under(group.nested));
    ensure!(totals.fold(0, u64::saturating_add) < 1 << 62, "the traces hold impossible times");

    let mut options = Options::default();
    options.title = "Time in ranges".to_owned();
    options.count_name = "ns".to_owned();
    options.name_type = "Range:".to_owned();
    options.deterministic = true;
    // Neighbours often get nearly the same colour.
    options.stroke_color = StrokeColor::Color(Color { r: 255, g: 255, b: 255 });
    options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
    output::replace(path, |out| {
        Ok(flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)?)
    })?;
    output::note(format_args!("Wrote {}: open it in a browser.", path.display()));
    Ok(())
}

fn title(profile: &Profile, label: Label) -> String {
    match (profile.labels.name(label), profile.labels.domain(label)) {
        (name, "") => name.to_owned(),
        (name, domain) => format!("{name} [{domain}]"),
    }
}

/// A name as a frame of inferno's line format, which has no quoting.
///
/// A semicolon would end the frame, so the Greek question mark, which looks the same, stands in.
/// A zero-width space keeps an end of the name from being read as a comment, count or annotation.
fn frame(name: &str) -> String {
    let name: String = printable(name).replace(';', "\u{37e}").chars().take(LONGEST_NAME).collect();
    let guard = |needed| if needed { "\u{200b}" } else { "" };
    let before = guard(name.starts_with(|c: char| c == '#' || c.is_whitespace()));
    let after = guard(!name.ends_with(|c: char| c.is_alphabetic() || c == ')'));
    format!("{before}{name}{after}")
}
