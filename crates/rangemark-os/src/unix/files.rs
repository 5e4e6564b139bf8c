//! Files, opened without allocating for a long path.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        use libc::{O_LARGEFILE, O_PATH};
    } else {
        use libc::O_RDONLY as O_PATH;
        const O_LARGEFILE: c_int = 0;
    }
}

/// What stands between the parts of a path.
pub const SEPARATOR: u8 = b'/';
/// The variable that `~` stands for.
pub const HOME: &CStr = c"HOME";

/// Low descriptors are the program's: it may count on the next one it opens being 0, 1 or 3.
const FIRST_DESCRIPTOR: c_int = 48;

/// How much of `path` names the root, which cannot be made. Zero if it is relative.
pub fn root_len(path: &[u8]) -> usize {
    path.starts_with(b"/").into()
}

/// Opens a file under a descriptor that is out of the program's way. A new one is its owner's alone.
pub(super) fn open(path: &CStr, flags: c_int) -> io::Result<File> {
    // If the program has closed stdout, the file would get that number, and with it what another
    // thread prints. So any of the first three that are free are blocked meanwhile.
    let is_low = |file: &File| file.as_raw_fd() <= libc::STDERR_FILENO;
    let _blocked = [(); 3].map(|()| open_lowest(c"/", O_PATH).ok().filter(is_low));
    let file = open_lowest(path, flags)?;
    // SAFETY: the descriptor is open.
    let moved = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR) };
    // SAFETY: the new descriptor is nobody else's.
    Ok(if moved < 0 { file } else { unsafe { File::from_raw_fd(moved) } })
}

fn open_lowest(path: &CStr, flags: c_int) -> io::Result<File> {
    let flags = flags | libc::O_CLOEXEC | O_LARGEFILE;
    // SAFETY: the path is a C string.
    let fd = unsafe { libc::open(path.as_ptr(), flags, 0o600) };
    // SAFETY: the descriptor is new, and nobody else's.
    if fd < 0 { Err(io::Error::last_os_error()) } else { Ok(unsafe { File::from_raw_fd(fd) }) }
}

/// Makes one directory, whose parent exists, for its owner alone.
pub fn make_directory(path: &CStr) -> io::Result<()> {
    // SAFETY: the path is a C string.
    if unsafe { libc::mkdir(path.as_ptr(), 0o700) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// Deletes a file, if it can.
pub fn remove(path: &CStr) {
    // SAFETY: the path is a C string.
    unsafe { libc::unlink(path.as_ptr()) };
}

/// The start of a small file, trimmed. Empty if it cannot be read.
pub fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let len = open_lowest(path, libc::O_RDONLY).and_then(|mut file| file.read(buffer)).unwrap_or(0);
    buffer[..len].trim_ascii()
}
