//! `rangemark flame`: the call tree as an SVG flame graph.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{self, Options};
use rangemark_profile::{Fold, Group, Profile, Whole};

use crate::args::Flame;
use crate::colors::{Colors, GREY};
use crate::report::notes;
use crate::report::sheet::LONGEST_NAME;
use crate::text::{clipped, duration, printable, share, short_name, with_domain};
use crate::{input, output};

const WHITE: Color = color([255; 3]);

pub(crate) fn command(options: &Flame) -> Result<()> {
    output::check_name(&options.output, "picture")?;
    let query = options.selection.query(Fold::Many, options.threads)?;
    let profile = Profile::read(&mut input::open(&options.input.paths)?, &query)?;
    input::warn_of_gaps(&profile);
    let host = Drawn::Host { has_outside: !options.no_outside };
    Flames::new(&profile, if options.gpu { Drawn::Gpu } else { host })?.draw(None, &options.output)
}

/// Whose time is drawn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Drawn {
    Host { has_outside: bool },
    Gpu,
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    /// The width that it has beyond its children's.
    own_width: u64,
    /// The time that it stands for. That is more than its width if it overlaps its siblings.
    time: u64,
    /// What its share is of.
    whole: u64,
    color: [u8; 3],
}

/// The frames of one profile, by their names from the outermost in.
pub(crate) struct Flames<'a> {
    profile: &'a Profile,
    drawn: Drawn,
    frames: BTreeMap<Vec<String>, Frame>,
}

impl<'a> Flames<'a> {
    pub(crate) fn new(profile: &'a Profile, drawn: Drawn) -> Result<Self> {
        ensure!(
            drawn != Drawn::Gpu || profile.has_gpu_work(),
            "there is no GPU work to draw; record it with `run --cuda`"
        );
        let mut flames = Self { profile, drawn, frames: BTreeMap::new() };
        let mut colors = Colors::new(profile);
        let gpu_time = profile.gpu_time();
        profile.groups.iter().for_each(|group| flames.add_group(group, gpu_time, &mut colors));
        let width = flames.frames.values().map(|it| it.own_width).fold(0, u64::saturating_add);
        ensure!(width > 0, "the traces hold no nested ranges to draw");
        ensure!(width < 1 << 61, "the traces hold impossible times");
        Ok(flames)
    }

    fn add_group(&mut self, group: &Group, gpu_time: u64, colors: &mut Colors) {
        let Self { profile, drawn, .. } = *self;
        let Whole { inside, outside } = profile.whole(group);
        let outside = outside.filter(|_| drawn == Drawn::Host { has_outside: true });
        let whole = if drawn == Drawn::Gpu { gpu_time } else { Whole { inside, outside }.time() };
        let thread = group.thread.as_ref().map(|thread| {
            let process = &profile.processes[thread.process].name;
            frame_name(&format!("{} (tid {} of {process})", thread.name, thread.tid))
        });
        let mut add = |names: &[String], own_width: u64, time: u64, color| {
            let path = thread.iter().chain(names).cloned().collect();
            let frame =
                self.frames.entry(path).or_insert(Frame { own_width: 0, time: 0, whole, color });
            frame.own_width = frame.own_width.saturating_add(own_width);
            frame.time = frame.time.saturating_add(time);
        };
        let title = |label| with_domain(profile.labels.name(label), profile.labels.domain(label));
        for (node, own_width) in profile.own_widths(group) {
            let mut names: Vec<_> =
                profile.tree.lineage(node).map(|it| frame_name(&title(it))).collect();
            names.reverse();
            let (row, gpu) =
                (&profile.tree[node], profile.tree[node].times.gpu.unwrap_or_default());
            let color = colors.of(profile.labels.name(row.label));
            if drawn != Drawn::Gpu {
                add(&names, own_width, row.times.size(), color);
                continue;
            }
            let mut unnamed = gpu.self_time;
            for (name, sum) in &row.times.works.by_name {
                let name = short_name(name);
                add(
                    &[&names[..], &[frame_name(&name)]].concat(),
                    sum.time,
                    sum.time,
                    colors.of(&name),
                );
                unnamed = unnamed.saturating_sub(sum.time);
            }
            add(&names, unnamed, gpu.total, color);
        }
        if let Some(outside) = outside {
            add(&[Group::OUTSIDE.to_owned()], outside, outside, GREY);
        }
    }

    /// The last name of `path`, with its time and its share. A thread has neither.
    fn caption(&self, path: &[String]) -> String {
        let name = path.last().map_or("", String::as_str);
        match self.frames.get(path).filter(|frame| frame.time > 0) {
            Some(it) => format!("{name} · {} · {}", duration(it.time), share(it.time, it.whole)),
            None => format!("{name}\u{200b}"),
        }
    }

    /// Writes the picture. With a run from `before`, its colours say what has changed since.
    pub(crate) fn draw(&self, before: Option<&Self>, file: &Path) -> Result<()> {
        let runs = || before.into_iter().chain([self]);
        let paths = BTreeSet::from_iter(runs().flat_map(|run| run.frames.keys()));
        let (mut lines, mut palette) = (Vec::new(), PaletteMap::default());
        // The frame for all has no name.
        palette.insert("", color(GREY));
        for path in paths {
            let mut stack = Vec::new();
            for outer in (1..=path.len()).map(|length| &path[..length]) {
                let caption = self.caption(outer);
                palette.insert(&caption, color(self.frames.get(outer).map_or(GREY, |it| it.color)));
                stack.push(caption);
            }
            let widths = runs().map(|run| run.frames.get(path).map_or(0, |it| it.own_width));
            if widths.clone().any(|width| width > 0) {
                let widths = Vec::from_iter(widths.map(|width| width.to_string()));
                lines.push(format!("{} {}", stack.join(";"), widths.join(" ")));
            }
        }
        let what = match (before, self.drawn) {
            (Some(_), _) => "red is slower, blue is faster",
            (None, Drawn::Gpu) => "GPU time in ranges",
            (None, Drawn::Host { .. }) => "time in ranges",
        };
        let is_complete = runs().all(|run| run.profile.gaps().is_empty());
        let sentences = [
            (!is_complete).then(|| "Incomplete: part of the run is missing.".to_owned()),
            Some(notes::headline(self.profile) + "."),
            notes::selection(&self.profile.query),
        ];
        let mut options = Options::default();
        options.title = format!("{}: {what}", printable(&notes::programs(self.profile)));
        options.subtitle =
            Some(printable(&Vec::from_iter(sentences.into_iter().flatten()).join(" ")).into());
        options.count_name = "ns".to_owned();
        options.name_type = "Range:".to_owned();
        options.palette_map = Some(&mut palette);
        options.bgcolors = Some(BackgroundColor::Flat(WHITE));
        // Neighbours may have the same colour.
        options.stroke_color = StrokeColor::Color(WHITE);
        options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
        output::replace(file, false, |out| {
            Ok(flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)?)
        })?;
        output::note(format_args!("Wrote {}: open it in a browser.", file.display()));
        Ok(())
    }
}

const fn color([r, g, b]: [u8; 3]) -> Color {
    Color { r, g, b }
}

/// A name as the start of a frame in inferno's line format, which has no quoting.
///
/// A semicolon would end the frame, so the Greek question mark, which looks the same, stands in.
/// A zero-width space keeps the start of the name from being read as a comment.
fn frame_name(name: &str) -> String {
    let name = clipped(name, LONGEST_NAME).replace(';', "\u{37e}");
    let needs_guard = name.is_empty() || name.starts_with(|c: char| c == '#' || c.is_whitespace());
    if needs_guard { format!("\u{200b}{name}") } else { name }
}
