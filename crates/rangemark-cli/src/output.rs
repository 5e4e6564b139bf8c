//! Messages and output files.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use console::style;
use rangemark_profile::{Content, is_name_of_trace};

use crate::os;
use crate::text::{printable, quoted};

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
    let path = quoted(path);
    note(format_args!(
        "{headline}\n  page      rangemark view {path}\n  tables    rangemark report {path}\n  \
         timeline  open it at https://ui.perfetto.dev"
    ));
}

fn say(level: impl Display, message: &str) {
    note(format_args!("rangemark: {level} {}", printable(message)));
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

/// Writes `path` whole or not at all, so that it may also be one of the inputs. But only a trace may
/// take the place of a trace. The file keeps its mode, and a new one `is_private` to its owner or not.
pub(crate) fn replace(
    path: &Path,
    is_private: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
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
        let earlier = fs::metadata(&path).ok();
        let draft = tempfile::Builder::new()
            .prefix(".rangemark")
            .make_in(directory_of(&path), |draft| {
                os::create(draft, is_private || earlier.is_some())
            })?;
        fill(draft.as_file())?;
        let is_trace =
            |path: &Path| matches!(Content::of(path), Content::Trace | Content::Importable);
        ensure!(!is_trace(&path) || is_trace(draft.path()), "it is a trace, which would be lost");
        earlier.inspect(|earlier| os::copy_access(earlier, draft.path()));
        draft.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses to name `what` as a trace is named: `report` would then try to read it as one.
pub(crate) fn check_name(path: &Path, what: &str) -> Result<()> {
    let is_trace = is_name_of_trace(path);
    ensure!(!is_trace, "{} is a name for a trace, and -o names the {what}", path.display());
    Ok(())
}

/// Whoever writes `-o -` does not want a file of that name.
pub(crate) fn output_file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path.as_os_str() == "-" {
        true => Err("name a file, or /dev/stdout"),
        false => Ok(path),
    })
}
