//! The Kokkos backend: this process plays Kokkos's part for an existing Kokkos tool.
//!
//! Tools are fragile. They take no locks, keep one stack for the whole process, and crash on a call
//! after the end. So calls are serialised, and regions come from one thread at a time.
#![allow(unsafe_code)]

mod regions;
mod session;
mod stack;
mod tool;

use std::ffi::CStr;

use rangemark_os::loader::Library;
use rangemark_os::text::{CText, Text};
use rangemark_os::{hooks, text, thread};

use self::session::{TOOL, on_fork, send, with_tool};
use self::tool::{Mpi, Tool};
use crate::backend::builtin::{Backend, Connection};
use crate::backend::set::Set;
use crate::backend::{copies, tools};
use crate::model::builtins::Kokkos;
use crate::model::{Annotator, Domain, Event};

impl Backend for Kokkos {
    fn connect(&self, connected: Set) -> Connection {
        let Some((variable, path)) = tools::kokkos_tool() else {
            return Connection::off(format_args!(
                "no tool is named (KOKKOS_TOOLS_LIBS is not set)"
            ));
        };
        adopt(variable, Text::new().clean(path).as_c_str(), connected)
    }
}

fn adopt(variable: &str, path: &CStr, connected: Set) -> Connection {
    let was_loaded = Library::loaded(path).is_some();
    let library = match Library::open(path) {
        Ok(library) => library,
        Err(error) => {
            return Connection::failed(format_args!(
                "cannot load {variable}: {}",
                text::lossy(error)
            ));
        }
    };
    let (tool, shown) = (Tool::load(library), text::lossy(path.to_bytes()));
    if tool.init.is_none() && tool.push.is_none() && tool.event.is_none() && tool.create.is_none() {
        return Connection::failed(format_args!(
            "{variable} names {shown}, which is not a Kokkos tool: it has no kokkosp_ hooks"
        ));
    }
    if copies::would_repeat(library, connected) || tool.feeds_another_backend(path, connected) {
        return Connection::off(format_args!("the tool {shown} would repeat each range"));
    }
    // librangemark is the one tool that can be started twice.
    if !copies::is_rangemark(library) {
        if Library::defining(c"_ZN6Kokkos8finalizeEv").is_some() {
            return Connection::off(format_args!("the program has a Kokkos, which runs the tool"));
        } else if was_loaded {
            return Connection::off(format_args!("something else has loaded {shown}, and runs it"));
        }
    }
    if tool.caliper_is_running.is_some() && !thread::is_main() {
        return Connection::failed(format_args!(
            "{variable} names Caliper, which only the main thread can start safely. Annotate \
             there first"
        ));
    }
    let waits = match TOOL.get_or_init(|| tool).mpi() {
        Mpi::Usable => "",
        Mpi::NotStarted | Mpi::Ended => ", while MPI is running",
    };
    hooks::after_fork(on_fork);
    with_tool(|_| ());
    Connection::on(format_args!(
        "the tool is {shown}; it gets the ranges of one thread at a time{waits}"
    ))
}

fn mark(name: CText<'_>) {
    // SAFETY: the name is a C string.
    send(|tool| tool.event.map(|mark| unsafe { mark(name.as_ptr()) }));
}

impl Annotator for Kokkos {
    fn shows_fields(&self) -> bool {
        false
    }

    fn push(&self, event: &Event<'_>) {
        regions::push(event.c_text());
    }

    fn pop(&self, _: &Domain) {
        regions::pop();
    }

    fn mark(&self, event: &Event<'_>) {
        mark(event.c_text());
    }

    /// Gives the section's id plus one, or zero if the tool made none.
    fn start(&self, event: &Event<'_>) -> u64 {
        let section = send(|tool| {
            let (create, mut id) = (tool.create?, 0);
            // SAFETY: the name is a C string.
            unsafe { create(event.c_text().as_ptr(), &mut id) };
            if let Some(start) = tool.start {
                start(id);
            }
            Some(u64::from(id) + 1)
        });
        section.flatten().unwrap_or(0)
    }

    fn end(&self, _: &Domain, id: u64) {
        let Some(id) = id.checked_sub(1) else { return };
        with_tool(|tool| {
            tool.stop.into_iter().chain(tool.destroy).for_each(|hook| hook(id as u32));
        });
    }

    fn counter(&self, event: &Event<'_>) {
        mark(tools::with_value(event, &mut Text::new()));
    }

    fn name_thread(&self, _: &str) {}

    fn thread_exit(&self) {
        regions::leave();
    }

    fn metadata(&self, key: &str, value: &str) {
        let Some(declare) = TOOL.get().and_then(|tool| tool.metadata) else { return };
        let [mut one, mut two] = [Text::new(), Text::new()];
        let (key, value) = (one.clean(key.as_bytes()), two.clean(value.as_bytes()));
        // SAFETY: both are C strings for the length of the call.
        send(|_| unsafe { declare(key.as_ptr(), value.as_ptr()) });
    }
}
