//! What the caller's frame tells: where an annotation is written, and whether it may be suspended there.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{ffi, intern};
use rangemark_os::table::Table;

use crate::library::{Location, c_string};

/// The flags of a code object: `CO_GENERATOR` or `CO_ASYNC_GENERATOR`, and `CO_COROUTINE`.
const YIELDS: u32 = 0x20 | 0x200;
const AWAITS: u32 = 0x80;
/// A function of one of these names opens a range on behalf of its caller's `with`.
const OPENERS: [&str; 4] = ["__enter__", "__aenter__", "enter_context", "enter_async_context"];
/// A program that makes more functions than this makes them without end. The rest get no location.
const MOST_FUNCTIONS: usize = 16384;

/// The functions that have had an annotation.
static FUNCTIONS: Table<Function, 4096> = Table::new();

pub(crate) struct Function {
    /// It is kept alive, so that its address stays its own.
    code: Py<PyAny>,
    file: &'static CStr,
    name: &'static CStr,
    flags: u32,
    is_opener: bool,
    /// The offsets of some of its instructions, each above its line. Python searches a table for a line.
    lines: [AtomicU64; 16],
}

impl Function {
    #[inline]
    pub(crate) fn of(code: &Bound<'_, PyAny>) -> Option<&'static Self> {
        let add = |count| (count < MOST_FUNCTIONS).then(|| Self::read(code).ok())?;
        FUNCTIONS.intern(code.as_ptr().addr() as u64, |known| known.code.is(code), add)
    }

    fn read(code: &Bound<'_, PyAny>) -> PyResult<Self> {
        let text = |key| {
            PyResult::Ok(code.getattr(key)?.cast_into::<PyString>()?.to_string_lossy().into_owned())
        };
        let keep = |text: &str| &*Box::leak(c_string(text).into_boxed_c_str());
        let name = text("co_name")?;
        Ok(Self {
            code: code.clone().unbind(),
            file: keep(&text("co_filename")?),
            name: keep(&name),
            flags: code.getattr("co_flags")?.extract()?,
            lines: Default::default(),
            is_opener: OPENERS.contains(&&*name),
        })
    }

    pub(crate) fn at(&self, line: u32) -> Location {
        Location { file: self.file, function: self.name, line }
    }
}

pub(crate) struct Frame<'py> {
    pub(crate) object: Bound<'py, PyAny>,
    function: &'static Function,
}

impl<'py> Frame<'py> {
    /// The frame of the Python code that has called us.
    #[inline]
    pub(crate) fn caller(py: Python<'py>) -> Option<Self> {
        // SAFETY: the thread is attached to the interpreter.
        let frame = unsafe { ffi::PyEval_GetFrame() };
        // SAFETY: it is null or a borrowed reference.
        Self::new(unsafe { Bound::from_borrowed_ptr_or_opt(py, frame.cast()) }?)
    }

    /// `object` must be a frame.
    #[inline]
    fn new(object: Bound<'py, PyAny>) -> Option<Self> {
        // SAFETY: both callers have a frame.
        let code = unsafe { ffi::PyFrame_GetCode(object.as_ptr().cast()) };
        // SAFETY: it is a new reference.
        let code = unsafe { Bound::from_owned_ptr_or_opt(object.py(), code.cast()) }?;
        Some(Self { function: Function::of(&code)?, object })
    }

    #[inline]
    pub(crate) fn location(&self) -> Location {
        let offset =
            self.object.getattr(intern!(self.object.py(), "f_lasti")).and_then(|it| it.extract());
        let offset: u64 = offset.unwrap_or(0);
        let place = &self.function.lines[(offset / 2 % 16) as usize];
        let mut known = place.load(Relaxed);
        if known >> 32 != offset || offset == 0 {
            // SAFETY: it is a frame.
            let line = unsafe { ffi::PyFrame_GetLineNumber(self.object.as_ptr().cast()) };
            known = offset << 32 | u64::try_from(line).unwrap_or(0);
            place.store(known, Relaxed);
        }
        self.function.at(known as u32)
    }

    fn outer(&self) -> Option<Self> {
        Self::new(outer(&self.object)?)
    }

    pub(crate) fn is_generator(&self) -> bool {
        self.function.flags & YIELDS != 0
    }

    /// The frame whose `with` lasts as long as a range that opens in this one, if that frame can be
    /// suspended. A context manager, such as a generator under `@contextmanager`, works for its caller.
    #[inline]
    pub(crate) fn suspendable_owner(mut self) -> Option<Self> {
        loop {
            let is_opener = |frame: &Self| frame.function.is_opener;
            self = match self.is_generator().then(|| self.outer()).flatten().filter(is_opener) {
                Some(opener) => opener,
                None if is_opener(&self) => self.outer()?,
                None => return (self.function.flags & (YIELDS | AWAITS) != 0).then_some(self),
            };
        }
    }
}

/// The frame that has called `frame`. A suspended one has none.
pub(crate) fn outer<'py>(frame: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    frame.getattr(intern!(frame.py(), "f_back")).ok().filter(|outer| !outer.is_none())
}
