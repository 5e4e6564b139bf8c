//! The annotations that are one call each, and the controls.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};

use crate::description::{self, IS_NAMED, Options, text};
use crate::frames::Frame;
use crate::library::{self, Annotation, api, is_enabled};
use crate::tasks::{self, Place};

/// Checks the arguments, and has `send` pass the annotation on if anybody listens.
#[inline]
fn annotate(
    name: &Bound<'_, PyAny>,
    options: &Options,
    send: impl FnOnce(&Annotation, Place),
) -> PyResult<()> {
    let (name, py) = (text("name", name)?, name.py());
    if is_enabled() {
        options.describe(name, Frame::caller(py).map(|it| it.location()), |it| {
            send(it, tasks::settle(py));
        });
    }
    Ok(())
}

/// Marks an instant. It takes the keywords of `range`.
#[pyfunction]
#[pyo3(signature = (name, /, **keywords))]
pub(crate) fn mark(name: &Bound<'_, PyAny>, keywords: Option<Bound<'_, PyDict>>) -> PyResult<()> {
    annotate(name, &Options::new(keywords)?, |annotation, _| annotation.mark())
}

/// Records a counter's value. A tensor is read only if somebody listens.
#[pyfunction]
#[pyo3(signature = (name, value, /, **keywords))]
pub(crate) fn counter(
    name: &Bound<'_, PyAny>,
    value: &Bound<'_, PyAny>,
    keywords: Option<Bound<'_, PyDict>>,
) -> PyResult<()> {
    let mut options = Options::new(keywords)?;
    options.payload = description::number("value", value)?;
    annotate(name, &options, |annotation, _| annotation.counter())
}

thread_local! {
    /// For each of this thread's open pushes, whether the thread has entered a parent for it.
    static PUSHES: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
}

/// Opens a range on this thread, until `pop`. It takes the keywords of `range`.
#[pyfunction]
#[pyo3(signature = (name, /, **keywords))]
pub(crate) fn push(name: &Bound<'_, PyAny>, keywords: Option<Bound<'_, PyDict>>) -> PyResult<()> {
    annotate(name, &Options::new(keywords)?, |annotation, place| {
        let has_entered = place.arrive();
        // Until one has, there is nothing to remember.
        PUSHES.with_borrow_mut(|all| {
            all.extend((has_entered || !all.is_empty()).then_some(has_entered));
        });
        annotation.push();
    })
}

/// Closes the range of this thread's latest `push`.
#[pyfunction]
pub(crate) fn pop(py: Python<'_>) {
    if is_enabled() {
        tasks::suspend_stale(py);
        (api().pop)();
        if PUSHES.with_borrow_mut(Vec::pop) == Some(true) {
            tasks::leave();
        }
    }
}

/// The innermost open range, as the parent of work on other threads.
#[pyfunction]
pub(crate) fn current(py: Python<'_>) -> Parent {
    let elsewhere = is_enabled().then(|| tasks::settle(py).parent());
    Parent(elsewhere.map_or(0, |parent| if parent == 0 { (api().current)() } else { parent }))
}

/// What `rangemark.current` gives. The ranges in a `with` of it are its children, on any thread.
#[pyclass(frozen, module = "rangemark")]
pub(crate) struct Parent(u64);

#[pymethods]
impl Parent {
    /// Stands for no range.
    #[new]
    fn new() -> Self {
        Self(0)
    }

    /// Gives itself, so that `with parent.enter():` reads as it does in Rust.
    fn enter(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __enter__(&self, py: Python<'_>) {
        if self.0 != 0 {
            tasks::settle(py).enter(self.0);
        }
    }

    fn __exit__(
        &self,
        py: Python<'_>,
        _kind: &Bound<PyAny>,
        _error: &Bound<PyAny>,
        _trace: &Bound<PyAny>,
    ) {
        if self.0 != 0 {
            tasks::suspend_stale(py);
            tasks::leave();
        }
    }

    /// A handle means nothing in another process, so a pickled parent stands for no range.
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> (Bound<'py, PyType>, Bound<'py, PyTuple>) {
        (this.get_type(), PyTuple::empty(this.py()))
    }
}

/// Names this thread. By default it has the name that `threading` gives it.
#[pyfunction]
#[pyo3(signature = (name, /))]
pub(crate) fn name_thread(name: &Bound<'_, PyAny>) -> PyResult<()> {
    library::name_thread(&text("name", name)?.to_string_lossy());
    IS_NAMED.set(true);
    Ok(())
}

/// Whether any profiler listens. Use it to skip building a name.
#[pyfunction]
pub(crate) fn enabled() -> bool {
    is_enabled()
}

/// Says for each backend whether it is on, and why.
#[pyfunction]
pub(crate) fn status() -> String {
    library::status()
}

/// Defines functions that only call librangemark's of the same name.
macro_rules! controls {
    ($($(#[$doc:meta])* $name:ident)+) => {$(
        $(#[$doc])*
        #[pyfunction]
        pub(crate) fn $name() {
            (api().$name)();
        }
    )+};
}

controls! {
    /// Stops new events on every thread until the matching `resume`. Pauses nest.
    pause
    /// Ends a pause.
    resume
    /// Opens the part of the run to profile.
    capture_start
    /// Closes it.
    capture_stop
    /// Has every backend write out what it has buffered. This also happens at exit.
    flush
}
