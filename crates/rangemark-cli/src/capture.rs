//! `rangemark capture`: saves a window of the processes that are on standby.

use anyhow::{Result, ensure};

use crate::args::Capture;
use crate::output::{self, note_saved};
use crate::text::{counted, printable};

pub(crate) fn command(Capture { directory, length, output }: &Capture) -> Result<()> {
    // A wrong path should fail now, and not after the whole window.
    let parent = output::directory_of(output);
    ensure!(parent.is_dir(), "cannot write {}: there is no such directory", output.display());
    let capture = rangemark_profile::Capture::record(directory, *length, crate::input::observer())?;
    let processes = counted(capture.process_count() as u64, "process");
    output::replace(output, true, |out| capture.write(out))?;
    let path = output.to_string_lossy();
    note_saved(format_args!("Saved {} of {processes}", printable(&path)), &path);
    Ok(())
}
