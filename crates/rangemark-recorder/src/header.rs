//! Creates the trace file, and keeps the part of its header that changes.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rangemark_format::{FORMAT, LEASE_AT, Loss, MISSING_AT, VERSION};
use rangemark_os::shared_file::{self, no_memory};
use rangemark_os::text::Buffer;
use rangemark_os::{clock, faults, files, identity, memory, process, text};

use crate::clock::SharedClock;
use crate::copies::Common;
use crate::encoder::{Encoder, filler};
use crate::file::{Lasting, Region, TraceFile};
use crate::hash::{hash, mix};
use crate::path_buffer::PathBuffer;
use crate::room::Failure;
use crate::schema::{header, packet, trace};
use crate::settings::Settings;
use crate::tracks::Identity;

/// The size of the header, which a filler pads out.
const SIZE: usize = 512;
/// The fields that are used in place have fixed places. All but the process are whole words.
const DROPPED_EVENTS_AT: usize = 24;
const PROCESS_AT: usize = 33;
const CLOCK_AT: usize = 48;
const COMMON_AT: usize = 120;
const UNCOUNTED_EVENTS_AT: usize = 144;
/// The most of the program's name that goes into the header, and into the file's name.
const LONGEST_NAME: usize = 64;

fn identify_process(host: &[u8], (generation, restarts): (u8, u8)) -> Identity {
    // A fork keeps the image's id, and pids come round again, but not in the same clock tick.
    let (pid, _) = identity::memory_owner();
    // What follows the loss of a file begins its open ranges again, and so must be read apart.
    let image = mix(identity::image_id(), u64::from(pid) | (u64::from(restarts) << 32));
    let process = hash(image, identity::start_time(pid, &mut [0; 512]));
    Identity { pid, process: hash(process, host), copy: 0, generation }
}

/// The header of a file.
#[derive(Clone, Copy)]
pub(crate) struct Header(&'static Lasting);

impl Header {
    pub(crate) fn of(file: &TraceFile) -> Option<Self> {
        file.header.get().map(Self)
    }

    fn word(self, offset: usize) -> &'static AtomicU64 {
        &self.0.words()[offset / 8]
    }

    /// Counts events that the timeline lacks.
    pub(crate) fn add_dropped(self, events: u64, file: &TraceFile) {
        self.add(DROPPED_EVENTS_AT, events, file);
    }

    /// Counts events that the totals lack.
    pub(crate) fn add_uncounted(self, events: u64, file: &TraceFile) {
        self.add(UNCOUNTED_EVENTS_AT, events, file);
    }

    fn add(self, offset: usize, events: u64, file: &TraceFile) {
        let add = |count: u64| Some((u64::from_le(count).wrapping_add(events)).to_le());
        let _ = self.word(offset).fetch_update(Relaxed, Relaxed, add);
        self.0.save(std::slice::from_ref(self.word(offset)), file);
    }

    /// Tells readers that a trace is missing. A forked child may do so in its parent's header.
    pub(crate) fn note_missing(self, flag: u8, file: &TraceFile) {
        self.word(MISSING_AT).fetch_or(u64::from(flag).to_le(), Relaxed);
        self.0.save(std::slice::from_ref(self.word(MISSING_AT)), file);
    }

    /// The word that `rangemark capture` writes, unless this process cannot see that.
    pub(crate) fn lease(self) -> Option<&'static AtomicU64> {
        self.0.is_mapped().then(|| self.word(LEASE_AT))
    }

    fn clock(self) -> Option<SharedClock> {
        let words = self.0.words()[CLOCK_AT / 8..].first_chunk();
        words.filter(|_| self.0.is_mapped()).map(SharedClock)
    }
}

/// A new trace file.
pub(crate) struct Created {
    pub(crate) identity: Identity,
    pub(crate) file: &'static TraceFile,
    pub(crate) header: Header,
    pub(crate) clock: Option<SharedClock>,
    pub(crate) common: &'static Common,
    /// The boot time and the system time, read together.
    pub(crate) start: (u64, u64),
}

/// Creates `PROGRAM-HOST-PID.pftrace`, with a number added if that exists. The process has lost
/// `restarts` files before it.
pub(crate) fn create(
    settings: &Settings,
    generation: u8,
    restarts: u8,
) -> Result<Created, Failure> {
    if process::file_size_limit() < SIZE as u64 {
        return Err(Loss::FileSizeLimit.into());
    }
    let mut host = [0; 66];
    let host = process::host_name(&mut host);
    let mut identity = identify_process(host, (generation, restarts));
    faults::catch();
    let path = PathBuffer::new().ok_or_else(no_memory)?;
    path.push(settings.directory());
    path.make_directories()?;
    path.push(&[files::SEPARATOR]);
    for part in [identity::program_name(), host] {
        let plain =
            |byte: u8| if byte.is_ascii_alphanumeric() || byte == b'-' { byte } else { b'_' };
        part.iter().take(LONGEST_NAME).for_each(|&byte| path.push(&[plain(byte)]));
        path.push(b"-");
    }
    path.push_formatted(format_args!("{}", identity.pid));

    let (stem, mut first_copy) = (path.as_bytes().len(), None);
    let mut file = loop {
        path.push(b".pftrace");
        match shared_file::create(path.as_c_str()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            opened => break opened?,
        }
        first_copy = first_copy.or_else(|| header_of_this_process(path, identity));
        identity.copy += 1;
        path.truncate(stem);
        path.push_formatted(format_args!("-{}", identity.copy + 1));
    };

    let common = Common::join(first_copy.map_or(0, |first| first.word(COMMON_AT).load(Relaxed)));
    let start = (clock::boot_time(), clock::system_time());
    let mut bytes = encode(identity, settings, [identity::program_name(), host], start);
    bytes[COMMON_AT..][..8].copy_from_slice(&common.masked_address().to_ne_bytes());
    file.write_all(&bytes).inspect_err(|_| files::remove(path.as_c_str()))?;
    let file = TraceFile::new(file, path, SIZE as u64, settings.limit)?;
    let file = memory::keep(file).ok_or_else(no_memory)?;
    let header = Header(Lasting::keep(file.region(0, SIZE)?)?);
    file.header.replace(header.0);
    let clock = first_copy.unwrap_or(header).clock();
    Ok(Created { identity, file, header, clock, common, start })
}

/// The header at `path`, if another copy of rangemark in this process wrote it.
fn header_of_this_process(path: &PathBuffer, identity: Identity) -> Option<Header> {
    let file = shared_file::open_existing(path.as_c_str()).ok()?;
    let read = |file: &File| -> io::Result<_> {
        let mut bytes = [0; SIZE];
        shared_file::read_at(file, &mut bytes, 0).map(|()| bytes)
    };
    // That copy may be about to write it, on another thread.
    let bytes = (0..20).find_map(|_| {
        read(&file).inspect_err(|_| std::thread::sleep(Duration::from_millis(1))).ok()
    })?;
    if !bytes[PROCESS_AT..].starts_with(&identity.process.to_le_bytes()) {
        return None;
    }
    Region::new(&file, 0, SIZE).and_then(Lasting::keep).map(Header).ok()
}

fn encode(
    identity: Identity,
    settings: &Settings,
    [program, host]: [&[u8]; 2],
    start: (u64, u64),
) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    // The fields are under 500 bytes, even if each byte of the host's name becomes three.
    let mut file = Encoder::new(&mut bytes);
    // Perfetto tells a file's type by its first byte, so a packet must come first.
    file.message(trace::PACKET, |empty| empty.number(packet::SEQUENCE, 1));
    // The scratch space makes the header longer than 127 bytes, so its length takes two.
    file.message(trace::HEADER, |fields| {
        fields.text(header::FORMAT, FORMAT);
        fields.fixed32(header::VERSION, VERSION);
        fields.fixed64(header::DROPPED_EVENTS, 0);
        fields.fixed64(header::PROCESS, identity.process);
        fields.bytes(header::SCRATCH, &[0; 100]);
        fields.fixed64(header::UNCOUNTED_EVENTS, 0);
        fields.number(header::KEEP, settings.keep as u64);
        fields.number(header::IS_ON_STANDBY, settings.is_on_standby.into());
        fields.number(header::COPY, identity.copy.into());
        fields.number(header::PID, identity.pid.into());
        let mut text = Buffer::<256>::new();
        fields.text(header::HOST, text.clean(host).as_str());
        fields.bytes(header::BOOT_ID, identity::boot_id(&mut [0; 36]));
        fields.number(header::START_NS, start.0);
        fields.number(header::SYSTEM_NS, start.1);
        fields.text(header::PROGRAM, text::cut(text.clean(program).as_str(), LONGEST_NAME));
    });
    file.raw(&filler(SIZE - file.len().unwrap_or(0)));
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_that_are_used_in_place_lie_at_their_offsets() {
        for host in [&b""[..], &[0xff; 65]] {
            let identity =
                Identity { pid: !0, process: 0x0102_0304_0506_0708, copy: !0, generation: 1 };
            let settings = Settings::in_directory(PathBuffer::new().unwrap());
            let bytes = encode(identity, &settings, [host, host], (!0, !0));
            assert_eq!(bytes[DROPPED_EVENTS_AT - 1..][..9], [0x19, 0, 0, 0, 0, 0, 0, 0, 0]);
            assert_eq!(bytes[PROCESS_AT..][..8], identity.process.to_le_bytes());
            assert_eq!(bytes[CLOCK_AT..=MISSING_AT], [0; 89]);
            assert_eq!(bytes[UNCOUNTED_EVENTS_AT - 1..][..9], [0x69, 0, 0, 0, 0, 0, 0, 0, 0]);
        }
    }
}
