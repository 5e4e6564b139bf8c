//! How VTune was started. ITT cannot be asked, so this reads the command lines above this process.

use std::fs::File;
use std::io::Read;

use rangemark_os::errno::SyscallGuard;
use rangemark_os::once::OnceWord;
use rangemark_os::text::Text;

const FLAG: &[u8] = b"-start-paused\0";
/// VTune, its runner, a launcher and some scripts.
const MOST_ANCESTORS: usize = 16;

/// Whether VTune was given `-start-paused`. Where that cannot be seen, the answer is no.
pub(super) fn is_paused_at_start() -> bool {
    static ANSWER: OnceWord = OnceWord::new();
    let find = || {
        let _guard = SyscallGuard::new();
        let processes = std::iter::successors(parent_of(std::process::id()), |&pid| parent_of(pid));
        let has_flag =
            |pid| read(pid, "cmdline", &mut [0; 2048]).windows(FLAG.len()).any(|it| it == FLAG);
        1 + usize::from(processes.take(MOST_ANCESTORS).any(has_flag))
    };
    ANSWER.get_or_init(find) == 2
}

fn parent_of(pid: u32) -> Option<u32> {
    let mut buffer = [0; 128];
    // The name, in brackets, may hold anything. The state and the parent follow it.
    let rest = read(pid, "stat", &mut buffer).rsplit(|&byte| byte == b')').next()?;
    std::str::from_utf8(rest).ok()?.split_whitespace().nth(1)?.parse().ok()
}

fn read<'a>(pid: u32, file: &str, buffer: &'a mut [u8]) -> &'a [u8] {
    let file = File::open(Text::new().format(&format_args!("/proc/{pid}/{file}")).as_str());
    let len = file.and_then(|mut file| file.read(buffer)).unwrap_or(0);
    &buffer[..len]
}
