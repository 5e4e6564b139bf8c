//! Turns CUPTI's records into device work. A copy or a set has its bytes as the payload.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use rangemark::source::Misuse;
use rangemark::source::{self, Annotation, DeviceWork, Role, Site};
use rangemark_format::keys;

use super::calls::{self, CUDA};
use super::cupti::{Kernel, Migration, Transfer, kind};
use super::{driver, graphs};
use crate::text;

/// Further names are demangled each time. This leaves most of the process's sites to others.
const MOST_NAMES: usize = 16384;
/// `CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE`
const PAGEABLE_MEMORY: u8 = 1;
/// The stream that migrations show on. The driver's own streams have numbers from 1.
const MIGRATIONS: u32 = 0;

#[derive(Default)]
pub(super) struct Sender {
    /// By the mangled name.
    kernels: HashMap<Box<[u8]>, &'static Site>,
    described: BTreeSet<u32>,
}

impl Sender {
    /// # Safety
    ///
    /// `record` must be a whole record of CUPTI's, each of which begins with its kind.
    pub(super) unsafe fn send(&mut self, record: *const u32) {
        // SAFETY: the caller vouches for it.
        match unsafe { *record } {
            // SAFETY: this is the layout of that kind.
            kind::KERNEL => self.kernel(unsafe { &*record.cast() }),
            // SAFETY: this is the layout of that kind.
            kind::COPY => self.transfer::<0, 2>(unsafe { &*record.cast() }, Role::Copy),
            // SAFETY: this is the layout of that kind.
            kind::PEER_COPY => self.transfer::<4, 1>(unsafe { &*record.cast() }, Role::Copy),
            // SAFETY: this is the layout of that kind.
            kind::SET => self.transfer::<0, 2>(unsafe { &*record.cast() }, Role::Set),
            // SAFETY: this is the layout of that kind.
            kind::MIGRATION => self.migration(unsafe { &*record.cast() }),
            // The program may have asked CUPTI for other kinds.
            _ => {}
        }
    }

    fn kernel(&mut self, kernel: &Kernel) {
        let &Kernel { start, end, device, stream, grid, block, correlation, name, .. } = kernel;
        let Some(work) = self.work(device, stream, start..end, (correlation, kernel.node)) else {
            return;
        };
        let send = |annotation: Annotation<'_>| {
            let add = |fields: &mut rangemark::Fields| {
                for (name, [x, y, z]) in [("grid", grid), ("block", block)] {
                    fields.add(name, format_args!("{x},{y},{z}"));
                }
            };
            annotation.role(Role::Kernel).fields(&add).device_work(work);
        };
        // SAFETY: CUPTI keeps the names of kernels until the process ends.
        let mangled = unsafe { text::c_str(name) }.to_bytes();
        if let Some(site) = self.kernels.get(mangled) {
            return send(Annotation::at(site));
        }
        let demangled = demangle(mangled);
        let name = demangled.as_ref().map_or(mangled, String::as_bytes);
        match (self.kernels.len() < MOST_NAMES).then(|| source::site(&CUDA, name)).flatten() {
            Some(site) => {
                self.kernels.insert(mangled.into(), site);
                send(Annotation::at(site));
            }
            None => send(Annotation::new(name).domain(&CUDA)),
        }
    }

    fn transfer<const PEERS: usize, const RESERVED: usize>(
        &mut self,
        record: &Transfer<PEERS, RESERVED>,
        role: Role,
    ) {
        let &Transfer { direction, bytes, start, end, device, stream, correlation, .. } = record;
        let Some(work) = self.work(device, stream, start..end, (correlation, record.node)) else {
            return;
        };
        let name = if role == Role::Set { "set" } else { copy_name(direction) };
        let annotation = source::site(&CUDA, name).map_or(Annotation::new(name), Annotation::at);
        let annotation = annotation.domain(&CUDA).role(role).payload(bytes);
        let add = |fields: &mut rangemark::Fields| {
            fields.add(keys::BYTES, bytes);
            if role == Role::Copy && record.memory.contains(&PAGEABLE_MEMORY) {
                fields.add(keys::PAGEABLE, true);
            }
        };
        annotation.fields(&add).device_work(work);
    }

    /// No call of the program launches this, so it belongs to no range.
    fn migration(&mut self, &Migration { way, bytes, start, end, from, to, .. }: &Migration) {
        let (name, device) = match way {
            Migration::TO_DEVICE => ("migrate host to device", to),
            Migration::TO_HOST => ("migrate device to host", from),
            _ if Migration::WAYS.contains(&way) => ("migrate device to device", to),
            _ => return,
        };
        let Some(work) = self.work(device, MIGRATIONS, start..end, (0, 0)) else { return };
        let annotation = source::site(&CUDA, name).map_or(Annotation::new(name), Annotation::at);
        let annotation = annotation.domain(&CUDA).role(Role::Copy).payload(bytes);
        annotation.fields(&|fields| fields.add(keys::BYTES, bytes)).device_work(work);
    }

    /// The work of a record, unless it is to be left out.
    fn work(
        &mut self,
        device: u32,
        stream: u32,
        times: Range<u64>,
        (correlation, node): (u32, u64),
    ) -> Option<DeviceWork> {
        let launch = calls::launch_of(correlation)?;
        // CUPTI could not time it, as when the process exits before the work has finished.
        if times.start == 0 || times.end < times.start {
            source::report_dropped(Misuse::DeviceRecords, 1);
            return None;
        }
        if self.described.insert(device) {
            driver::describe(device);
        }
        let mut work = DeviceWork::new(device, stream, times, launch);
        work.captured = graphs::ranges_of(node);
        Some(work)
    }
}

/// By `CUpti_ActivityMemcpyKind`. A CUDA array is on the device.
fn copy_name(direction: u8) -> &'static str {
    match direction {
        1 | 3 => "copy host to device",
        2 | 4 => "copy device to host",
        5..=8 => "copy device to device",
        9 => "copy host to host",
        10 => "copy peer to peer",
        _ => "copy",
    }
}

/// A C++ kernel's name with its template arguments. The parameters would only repeat those.
fn demangle(mangled: &[u8]) -> Option<String> {
    /// CUTLASS nests templates far deeper than the default allows.
    const DEPTH: u32 = 512;
    // Without this, a C kernel called `f` would be taken for the type `float`.
    mangled.starts_with(b"_Z").then_some(())?;
    let symbol = Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(DEPTH));
    let options = DemangleOptions::new().no_params().no_return_type().recursion_limit(DEPTH);
    symbol.ok()?.demangle_with_options(&options).ok()
}
