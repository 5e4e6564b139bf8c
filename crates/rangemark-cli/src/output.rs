//! Messages, progress and output files.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use console::style;
use flate2::read::MultiGzDecoder;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::{printable, quoted};
use crate::trace::proto::OPENING;

/// Less than this is read in a blink, and a bar would only flicker.
const BIG: u64 = 16 << 20;

pub(crate) fn warn(message: impl Display) {
    say(style("warning:").for_stderr().yellow().bold(), &message.to_string());
}

pub(crate) fn error(error: &anyhow::Error) {
    say(style("error:").for_stderr().red().bold(), &format!("{error:#}"));
}

/// Prints to standard error, which may be closed by now.
pub(crate) fn note(message: impl Display) {
    // In one piece, since other ranks may be printing too.
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Prints `headline`, and under it how to look at the trace that was saved as `path`.
pub(crate) fn note_saved(headline: impl Display, path: &str) {
    note(format_args!(
        "{headline}\n  timeline  open it at https://ui.perfetto.dev\n  \
         tables    rangemark report {}",
        quoted(path)
    ));
}

fn say(level: impl Display, message: &str) {
    note(format_args!("rangemark: {level} {}", printable(message)));
}

/// A bar that counts to `bytes`. It shows for big inputs, and only on a terminal.
pub(crate) fn progress(task: &'static str, bytes: u64) -> ProgressBar {
    if bytes < BIG {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar:.cyan} {bytes} of {total_bytes}")
        .expect("the template is valid");
    // `diff` reads two runs at once, and each bar needs a line of its own.
    static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
    BARS.add(ProgressBar::new(bytes))
        .with_style(style)
        .with_message(task)
        .with_finish(ProgressFinish::AndClear)
}

/// The directory that holds `path`.
pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that `path` leads to, which need not exist yet.
pub(crate) fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(directory_of(link).join(fs::read_link(link).ok()?));
    // Links may form a circle.
    iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}

/// What a regular file holds, by its first bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    /// It is empty, or does not exist.
    Nothing,
    /// Plain or gzipped.
    Trace,
    Other,
}

impl Content {
    pub(crate) fn of(path: &Path) -> Self {
        fn start(stream: impl Read) -> io::Result<Vec<u8>> {
            let mut start = Vec::new();
            stream.take(OPENING.len() as u64).read_to_end(&mut start).map(|_| start)
        }
        let unpacked = || start(MultiGzDecoder::new(File::open(path)?));
        match File::open(path).and_then(start) {
            Ok(start) if start.is_empty() => Self::Nothing,
            Ok(start) if start == OPENING || unpacked().is_ok_and(|it| it == OPENING) => {
                Self::Trace
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::Nothing,
            _ => Self::Other,
        }
    }
}

/// Writes `path` whole or not at all, so that it may also be one of the inputs. But only a trace may
/// take the place of a trace.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        Ok(writer.flush()?)
    };
    let attempt = || -> Result<()> {
        // A rename would replace a device or a link instead of writing to it.
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fill(&File::create(path)?);
        }
        let path = behind_links(path);
        let draft = tempfile::Builder::new()
            .prefix(".rangemark")
            .make_in(directory_of(&path), |draft| File::create_new(draft))?;
        fill(draft.as_file())?;
        let is_trace = |path: &Path| Content::of(path) == Content::Trace;
        ensure!(!is_trace(&path) || is_trace(draft.path()), "it is a trace, which would be lost");
        draft.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Whoever writes `-o -` does not want a file of that name.
pub(crate) fn output_file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path.as_os_str() == "-" {
        true => Err("name a file, or /dev/stdout"),
        false => Ok(path),
    })
}
