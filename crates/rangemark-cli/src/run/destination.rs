//! Where the merged trace goes.
//!
//! Several runs may be given one file, as when a launcher starts one for each rank. So a run never
//! writes over the file. It moves what is there into its own parts, merges again, and puts the
//! result back only if the name is still free. That needs no lock, which many clusters lack.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use rangemark_profile::{Content, Trace};
use tempfile::TempPath;

use super::launch;
use super::options::Run;
use super::parts::Parts;
use crate::{input, merge, os, output};

pub(super) enum Destination {
    /// A new file, named after the program.
    Unnamed,
    /// This file, which is no link.
    File(PathBuf),
    /// A device or a pipe.
    Stream(PathBuf),
}

impl Destination {
    pub(super) fn of(options: &Run) -> Result<Self> {
        let Some(path) = &options.output else { return Ok(Self::Unnamed) };
        let is_directory = path.is_dir() || path.to_string_lossy().ends_with('/');
        ensure!(!is_directory, "{} is a directory, and -o names a file", path.display());
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self::Stream(path.clone()));
        }
        let is_output = |word: &OsString| os::is_same_file(word.as_ref(), path);
        ensure!(
            !options.command.iter().any(is_output),
            "{} is part of the command, and -o would overwrite it",
            path.display()
        );
        ensure_replaceable(path)?;
        Ok(Self::File(output::behind_links(path)))
    }

    /// Where the parts go. Ranks on other nodes can reach that, and cannot reach our /tmp.
    pub(super) fn directory(&self) -> &Path {
        match self {
            Self::File(path) => output::directory_of(path),
            Self::Unnamed | Self::Stream(_) => Path::new("."),
        }
    }

    /// Where an earlier trace waits until there is a new one. No reader takes that name for a trace's.
    pub(super) fn earlier(&self) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        Some(path.with_added_extension("earlier"))
    }

    /// Frees the name, so that nobody takes the file that has it for this run's. Gives where that file is
    /// now: among the `parts` if other ranks of this job wrote it, and otherwise at [`Self::earlier`].
    pub(super) fn clear(&self, parts: &Parts) -> Result<Option<PathBuf>> {
        let place = parts.of_other_run(0);
        let (Some(earlier), true) = (self.earlier(), self.move_to(&place)?) else {
            return Ok(None);
        };
        if launch::is_from_siblings(&place) {
            return Ok(Some(place));
        }
        // An empty file, as a script may make, must not take the place of a trace.
        if Content::of(&place) == Content::Nothing && earlier.exists() {
            return Ok(None);
        }
        let moved = fs::rename(&place, &earlier).inspect_err(|_| self.move_back(&place));
        moved.with_context(|| cannot_write(&earlier))?;
        Ok(Some(earlier))
    }

    /// Moves the file to `place`, and says whether there was one.
    fn move_to(&self, place: &Path) -> Result<bool> {
        let Self::File(path) = self else { return Ok(false) };
        ensure_replaceable(path)?;
        match fs::rename(path, place) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            moved => moved.map(|()| true).with_context(|| cannot_write(path)),
        }
    }

    /// Undoes [`clear`](Self::clear), unless another run has taken the name.
    pub(super) fn move_back(&self, place: &Path) {
        if let Self::File(path) = self {
            let _ = put_if_free(place, path);
        }
    }

    /// Merges `trace` and that of any `siblings`. Gives the file's path, and how many processes of
    /// other runs it holds. The `finished` parts are removed on the way.
    pub(super) fn save(
        &self,
        mut trace: Trace,
        siblings: Option<Trace>,
        (parts, finished): (&Parts, &[PathBuf]),
        program: &Path,
    ) -> Result<(PathBuf, usize)> {
        if let Self::Stream(path) = self {
            return merge::write(&trace, path).map(|()| (path.clone(), 0));
        }
        let own = trace.process_count();
        siblings.into_iter().for_each(|siblings| trace.append(siblings));
        let draft = match trace.finish_in_place().map_err(|error| self.failure(&error))? {
            Some(whole) => whole.to_owned(),
            None => move_into(&trace, parts.draft(), finished).map_err(|it| self.failure(&it))?,
        };
        let Self::File(path) = self else { return Ok((put_as_new(&draft, program)?, 0)) };
        let (mut round, earlier) = (0, self.earlier().unwrap_or_default());
        let access = fs::metadata(parts.of_other_run(0)).or_else(|_| fs::metadata(&earlier));
        access.iter().for_each(|access| os::copy_access(access, &draft));
        while !put_if_free(&draft, path)? {
            round += 1;
            let other = parts.of_other_run(round);
            if self.move_to(&other)? && Content::of(&other) != Content::Nothing {
                trace = input::open(&[draft.clone(), other])?;
                merge::write(&trace, &draft).map_err(|error| self.failure(&error))?;
            }
        }
        let _ = fs::remove_file(earlier);
        Ok((path.clone(), trace.process_count() - own))
    }

    /// The user knows nothing of the draft, so the error does not name it.
    fn failure(&self, error: &Error) -> Error {
        let cause = Error::msg(error.root_cause().to_string());
        match self {
            Self::File(path) | Self::Stream(path) => cause.context(cannot_write(path)),
            Self::Unnamed => cause.context("cannot write the merged trace"),
        }
    }
}

/// Merges `trace` into a new file at `draft`, and removes the `finished` parts.
fn move_into(trace: &Trace, draft: PathBuf, finished: &[PathBuf]) -> Result<PathBuf> {
    let file = os::create(&draft, true)?;
    trace.move_into(&file, finished).inspect_err(|_| {
        if file.metadata().is_ok_and(|left| left.len() == 0) {
            let _ = fs::remove_file(&draft);
        }
    })?;
    Ok(draft)
}

/// A slip of the hand must not cost the user a program or its data.
fn ensure_replaceable(path: &Path) -> Result<()> {
    let is_named_as_trace = path.extension().is_some_and(|end| end == "pftrace");
    ensure!(
        is_named_as_trace || matches!(Content::of(path), Content::Trace | Content::Nothing),
        "{} is not a trace, and -o would overwrite it",
        path.display()
    );
    Ok(())
}

/// Gives `draft` the first of `app.pftrace`, `app-2.pftrace` and so on that is free.
fn put_as_new(draft: &Path, program: &Path) -> Result<PathBuf> {
    let name = program.file_name().unwrap_or("trace".as_ref()).to_string_lossy();
    let (mut path, mut number) = (PathBuf::from(format!("{name}.pftrace")), 1);
    while !put_if_free(draft, &path)? {
        number += 1;
        path = format!("{name}-{number}.pftrace").into();
    }
    Ok(path)
}

/// Renames `draft` to `path`, unless that exists.
fn put_if_free(draft: &Path, path: &Path) -> Result<bool> {
    let mut movable = TempPath::try_from_path(draft)?;
    movable.disable_cleanup(true);
    match movable.persist_noclobber(path) {
        Ok(()) => Ok(true),
        Err(_) if path.symlink_metadata().is_ok() => Ok(false),
        // Another run has moved it away already.
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        // Some file systems, such as mounted buckets, cannot check and rename in one step.
        Err(_) => fs::rename(draft, path).map(|()| true).with_context(|| cannot_write(path)),
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
