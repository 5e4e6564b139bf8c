//! The Caliper backend: nested ranges become regions, and counters and metadata attributes.
#![allow(unsafe_code)]

mod caller;
mod config;
mod library;
mod lifetime;
mod opening;
mod regions;
mod values;

use std::sync::atomic::Ordering::Relaxed;

use rangemark_os::{loader, text};

use self::caller::FUNCTIONS;
use self::library::Functions;
use crate::backend::builtin::{Backend, Connection};
use crate::backend::set::Set;
use crate::backend::{nesting, selection};
use crate::model::builtins::Caliper;
use crate::model::{Annotator, Domain, Event};

impl Backend for Caliper {
    fn connect(&self, _connected: Set) -> Connection {
        match Functions::load() {
            Ok(functions) => {
                let file = loader::file_of(functions.begin as *const _).unwrap_or_default();
                FUNCTIONS.get_or_init(|| functions);
                opening::WRAPS_MPI.store(config::wraps_mpi(), Relaxed);
                caller::watch_forks();
                Connection::on(format_args!("the library is {}", text::lossy(file.to_bytes())))
            }
            Err(reason) if selection::lists::<Caliper>() == Some(true) => {
                Connection::failed(format_args!("RANGEMARK names caliper, but {reason}"))
            }
            Err(reason) => Connection::off(format_args!("{reason}")),
        }
    }

    fn forwards_to(&self, vendor: &str) -> bool {
        config::forwards_to(vendor)
    }
}

impl Annotator for Caliper {
    fn shows_fields(&self) -> bool {
        false
    }

    fn push(&self, event: &Event<'_>) {
        opening::push(event);
    }

    fn pop(&self, _: &Domain) {
        regions::pop();
    }

    /// A range that nests within its domain, as an NVTX library's does, can be a region too.
    fn start(&self, event: &Event<'_>) -> u64 {
        if event.is_stacked() { opening::start(event) } else { 0 }
    }

    fn end(&self, _: &Domain, id: u64) {
        if nesting::is_stacked(id) {
            regions::end(id);
        }
    }

    fn mark(&self, _: &Event<'_>) {}

    fn counter(&self, event: &Event<'_>) {
        values::counter(event);
    }

    fn name_thread(&self, _: &str) {}

    fn metadata(&self, key: &str, value: &str) {
        values::metadata(key, value);
    }

    fn thread_exit(&self) {
        regions::free();
    }
}
