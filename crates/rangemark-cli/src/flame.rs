//! `rangemark flame`: the call tree as an SVG flame graph.

use std::path::Path;

use anyhow::{Result, ensure};
use inferno::flamegraph::color::{Color, StrokeColor};
use inferno::flamegraph::{self, Options};
use rangemark_profile::{Fold, Group, Profile, is_name_of_trace};

use crate::args::Flame;
use crate::text::{printable, short_name, with_domain};
use crate::{input, output};

/// No frame is wide enough for more, and each line repeats the names above it.
const LONGEST_NAME: usize = 200;

pub(crate) fn command(options: &Flame) -> Result<()> {
    check_output(&options.output)?;
    let query = options.selection.query(Fold::Many, options.threads)?;
    let profile = Profile::read(&mut input::open(&options.input.paths)?, &query)?;
    input::warn_of_gaps(&profile);
    let title = if options.gpu { "GPU time in ranges" } else { "Time in ranges" };
    let host = Drawn::Host { has_outside: !options.no_outside };
    let stacks = stacks(&profile, if options.gpu { Drawn::Gpu } else { host })?;
    let lines = stacks.into_iter().map(|(stack, time)| format!("{stack} {time}"));
    draw(title, lines, profile.gaps().is_empty(), &options.output)
}

/// Refuses to name a picture as a trace is named: `report` would then try to read it as one.
pub(crate) fn check_output(path: &Path) -> Result<()> {
    let is_trace = is_name_of_trace(path);
    ensure!(!is_trace, "{} is a name for a trace, and -o names the picture", path.display());
    Ok(())
}

/// Whose time is drawn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Drawn {
    Host { has_outside: bool },
    Gpu,
}

/// Each call path, as inferno takes it, and the width that it has beyond its children's.
pub(crate) fn stacks(profile: &Profile, drawn: Drawn) -> Result<Vec<(String, u64)>> {
    let is_of_gpu = drawn == Drawn::Gpu;
    ensure!(
        !is_of_gpu || profile.has_gpu_work(),
        "there is no GPU work to draw; record it with `run --cuda`"
    );
    let title = |label| with_domain(profile.labels.name(label), profile.labels.domain(label));
    let mut stacks = Vec::new();
    for group in &profile.groups {
        let thread = group.thread.as_ref().map(|thread| {
            let process = &profile.processes[thread.process].name;
            frame(&format!("{} (tid {} of {process})", thread.name, thread.tid))
        });
        let mut add = |inside_out: Vec<String>, time| {
            let frames: Vec<_> =
                thread.iter().cloned().chain(inside_out.into_iter().rev()).collect();
            stacks.push((frames.join(";"), time));
        };
        for (node, own_width) in profile.own_widths(group) {
            let lineage = profile.tree.lineage(node).map(|label| frame(&title(label)));
            let (lineage, times) = (lineage.collect::<Vec<_>>(), &profile.tree[node].times);
            if !is_of_gpu {
                add(lineage, own_width);
                continue;
            }
            let mut unnamed = times.gpu.map_or(0, |gpu| gpu.self_time);
            for (name, sum) in &times.works.by_name {
                add([&[frame(&short_name(name))], &lineage[..]].concat(), sum.time);
                unnamed = unnamed.saturating_sub(sum.time);
            }
            add(lineage, unnamed);
        }
        if drawn == (Drawn::Host { has_outside: true })
            && profile.noticeable_outside(group).is_some()
        {
            add(vec![Group::OUTSIDE.to_owned()], profile.inside_and_outside(group)[1]);
        }
    }
    stacks.retain(|(_, time)| *time > 0);
    ensure!(!stacks.is_empty(), "the traces hold no nested ranges to draw");
    let whole = stacks.iter().map(|(_, time)| *time).fold(0, u64::saturating_add);
    ensure!(whole < 1 << 61, "the traces hold impossible times");
    Ok(stacks)
}

/// Draws `lines`, each a stack with its time, or with its times before and after.
pub(crate) fn draw(
    title: &str,
    lines: impl Iterator<Item = String>,
    is_complete: bool,
    path: &Path,
) -> Result<()> {
    let lines: Vec<_> = lines.collect();
    let mut options = Options::default();
    options.title = title.to_owned();
    options.subtitle = (!is_complete).then(|| "Incomplete: part of the run is missing".to_owned());
    options.count_name = "ns".to_owned();
    options.name_type = "Range:".to_owned();
    options.deterministic = true;
    // Neighbours often get nearly the same colour.
    options.stroke_color = StrokeColor::Color(Color { r: 255, g: 255, b: 255 });
    options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
    output::replace(path, false, |out| {
        Ok(flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)?)
    })?;
    output::note(format_args!("Wrote {}: open it in a browser.", path.display()));
    Ok(())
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
