//! `rangemark merge`: saves traces as one.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rangemark_profile::{Profile, Query, Trace};

use crate::text::counted;
use crate::{input, output};

pub(crate) fn command(paths: &[PathBuf], path: &Path) -> Result<()> {
    let mut trace = input::open(paths)?;
    // Damage must be found first: copied, it would make the whole result unreadable.
    let profile = Profile::read(&mut trace, &Query::brief())?;
    write(&trace, path)?;
    input::warn_of_gaps(&profile);
    let processes = counted(trace.process_count() as u64, "process");
    output::note(format_args!("Merged {processes} into {}.", path.display()));
    Ok(())
}

pub(crate) fn write(trace: &Trace, path: &Path) -> Result<()> {
    output::replace(path, true, |out| trace.write(out))
}
