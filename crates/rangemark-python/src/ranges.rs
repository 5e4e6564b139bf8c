//! `range` and `start`, and the objects that they give.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};

use crate::description::{Options, text, wrong_type};
use crate::frames::{Frame, Function};
use crate::library::{Location, api, is_enabled};
use crate::tasks::{self, Call};
use crate::values::{entries, with_fields};

/// A range: use it in a `with`, or as a decorator.
///
/// `domain`, `color`, `category` and `payload` are options, and other keywords are fields.
#[pyfunction]
#[pyo3(signature = (name = None, /, **keywords))]
pub(crate) fn range<'py>(
    py: Python<'py>,
    name: Option<Bound<'py, PyAny>>,
    keywords: Option<Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let options = Options::new(keywords)?;
    let new = |name| Bound::new(py, Range { name, options, opens: Mutex::default() });
    match name.map(Bound::cast_into::<PyString>).transpose().map_err(|error| error.into_inner()) {
        // With nobody listening, one object serves for all.
        Ok(Some(name)) if !is_enabled() => {
            static IDLE: PyOnceLock<Py<Range>> = PyOnceLock::new();
            let idle = IDLE.get_or_try_init(py, || new(Some(name.unbind())).map(Bound::unbind))?;
            Ok(idle.bind(py).clone().into_any())
        }
        Ok(name) => Ok(new(name.map(Bound::unbind))?.into_any()),
        Err(function) if function.is_callable() || function.hasattr(intern!(py, "__func__"))? => {
            Range::__call__(&new(None)?, &function)
        }
        Err(other) => Err(wrong_type("name", "a str, or a function to decorate", &other)),
    }
}

/// What `rangemark.range` gives. It may be entered again and again, on any thread.
#[pyclass(frozen, module = "rangemark")]
pub(crate) struct Range {
    /// A decorator needs none.
    name: Option<Py<PyString>>,
    options: Options,
    opens: Mutex<Opens>,
}

/// The `with`s that are in one range now. The list is empty unless there are several.
#[derive(Default)]
struct Opens {
    latest: Option<Open>,
    earlier: Vec<Open>,
}

struct Open {
    /// The address of the frame that has the `with`.
    frame: usize,
    state: State,
}

enum State {
    Plain(Scope),
    Async(Py<Call>),
}

/// The number of a range on the thread's stack, or zero.
type Scope = u64;

#[inline]
fn open(name: &Bound<'_, PyString>, options: &Options, location: Option<Location>) -> Scope {
    options.describe(name, location, |annotation| tasks::settle(name.py()).open(annotation))
}

impl Range {
    /// No Python code may run while this is held.
    fn opens(&self) -> MutexGuard<'_, Opens> {
        self.opens.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The `with`s, with the caller's own as the latest.
    #[inline]
    fn opens_for_caller(&self, py: Python<'_>) -> MutexGuard<'_, Opens> {
        let opens = self.opens();
        if opens.earlier.is_empty() {
            return opens;
        }
        drop(opens);
        let frame = Frame::caller(py).map_or(0, |frame| frame.object.as_ptr().addr());
        let mut opens = self.opens();
        let Opens { latest, earlier } = &mut *opens;
        earlier.extend(latest.take());
        let own =
            earlier.iter().rposition(|open| open.frame == frame).or(earlier.len().checked_sub(1));
        *latest = own.map(|place| earlier.remove(place));
        opens
    }
}

#[pymethods]
impl Range {
    fn __enter__<'py>(this: Bound<'py, Self>) -> PyResult<Bound<'py, Self>> {
        let (range, py) = (this.get(), this.py());
        let Some(name) = range.name.as_ref().map(|name| name.bind(py)) else {
            return Err(wrong_type("name of a range in a `with`", "a str", py.None().bind(py)));
        };
        if !is_enabled() {
            return Ok(this);
        }
        let caller = Frame::caller(py);
        let frame = caller.as_ref().map_or(0, |frame| frame.object.as_ptr().addr());
        let location = caller.as_ref().map(Frame::location);
        let state = match caller.and_then(Frame::suspendable_owner) {
            None => State::Plain(open(name, &range.options, location)),
            Some(owner) => {
                let (is_generator, owner) = (owner.is_generator(), Some(owner.object));
                let call = range
                    .options
                    .describe(name, location, |it| Call::start(py, it, owner, is_generator));
                State::Async(call?.unbind())
            }
        };
        let mut opens = range.opens();
        let before = opens.latest.replace(Open { frame, state });
        opens.earlier.extend(before);
        drop(opens);
        Ok(this)
    }

    fn __exit__(
        &self,
        py: Python<'_>,
        _kind: &Bound<PyAny>,
        _error: &Bound<PyAny>,
        _trace: &Bound<PyAny>,
    ) -> PyResult<()> {
        if !is_enabled() {
            return Ok(());
        }
        let mut opens = self.opens_for_caller(py);
        let next = opens.earlier.pop();
        let own = std::mem::replace(&mut opens.latest, next);
        drop(opens);
        match own.map(|open| open.state) {
            Some(State::Plain(scope)) => tasks::close(py, scope),
            Some(State::Async(call)) => Call::end(&call.into_bound(py))?,
            None => {}
        }
        Ok(())
    }

    /// Adds fields that were not known when the range opened.
    #[pyo3(signature = (**fields))]
    fn record(&self, py: Python<'_>, fields: Option<Bound<'_, PyDict>>) {
        let copy = |open: &Open| match &open.state {
            State::Plain(scope) => State::Plain(*scope),
            State::Async(call) => State::Async(call.clone_ref(py)),
        };
        let Some(state) = self.opens_for_caller(py).latest.as_ref().map(copy) else { return };
        with_fields(py, &entries(fields), |fields| {
            let add = |scope| fields.iter().for_each(|field| field.add_to_scope(scope));
            tasks::settle(py);
            match state {
                State::Plain(scope) => add(scope),
                State::Async(call) => Call::with_scope(call.bind(py), add),
            }
        });
    }

    fn __call__<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static DECORATE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        DECORATE.import(this.py(), "rangemark._decorators", "decorate")?.call1((this, function))
    }
}

/// What a decorated function says of each of its calls.
#[pyclass(frozen, module = "rangemark._native")]
pub(crate) struct Template {
    range: Py<Range>,
    name: Py<PyString>,
    location: Option<Location>,
}

/// The template for the function that has this `code`, and this `name` unless `range` has one.
#[pyfunction]
pub(crate) fn template(
    range: Bound<'_, Range>,
    name: Py<PyString>,
    code: Option<Bound<'_, PyAny>>,
) -> Template {
    let at = |code: Bound<'_, PyAny>| {
        Some(Function::of(&code)?.at(code.getattr("co_firstlineno").ok()?.extract().ok()?))
    };
    let name = range.get().name.as_ref().map_or(name, |own| own.clone_ref(range.py()));
    Template { range: range.unbind(), name, location: code.and_then(at) }
}

/// Opens the range of a call that cannot be suspended, and gives what `close_scope` takes.
#[pyfunction]
pub(crate) fn open_scope(template: &Bound<'_, Template>) -> Scope {
    let (Template { range, name, location }, py) = (template.get(), template.py());
    if is_enabled() { open(name.bind(py), &range.get().options, *location) } else { 0 }
}

#[pyfunction]
pub(crate) fn close_scope(py: Python<'_>, scope: Scope) {
    tasks::close(py, scope);
}

/// Starts the call of a coroutine or a generator.
#[pyfunction]
pub(crate) fn start_call<'py>(
    template: &Bound<'py, Template>,
    is_generator: bool,
) -> PyResult<Bound<'py, Call>> {
    let (Template { range, name, location }, py) = (template.get(), template.py());
    range
        .get()
        .options
        .describe(name.bind(py), *location, |it| Call::start(py, it, None, is_generator))
}

/// Starts a range that may overlap others, and end on any thread.
#[pyfunction]
#[pyo3(signature = (name, /, **keywords))]
pub(crate) fn start(
    name: &Bound<'_, PyAny>,
    keywords: Option<Bound<'_, PyDict>>,
) -> PyResult<Interval> {
    let (name, options) = (text("name", name)?, Options::new(keywords)?);
    let start = || {
        options.describe(name, Frame::caller(name.py()).map(|it| it.location()), |it| it.start())
    };
    Ok(Interval(AtomicU64::new(if is_enabled() { start() } else { 0 })))
}

/// What `rangemark.start` gives. It ends with `end()`, with its `with`, or when it is collected.
#[pyclass(frozen, module = "rangemark")]
pub(crate) struct Interval(AtomicU64);

#[pymethods]
impl Interval {
    /// Ends the range. A second call does nothing.
    fn end(&self) {
        if self.0.load(Relaxed) != 0 {
            (api().end)(self.0.swap(0, Relaxed));
        }
    }

    /// Adds fields that were not known when the range started.
    #[pyo3(signature = (**fields))]
    fn record(&self, py: Python<'_>, fields: Option<Bound<'_, PyDict>>) {
        if let id @ 1.. = self.0.load(Relaxed) {
            with_fields(py, &entries(fields), |fields| {
                fields.iter().for_each(|it| it.add_to_interval(id));
            });
        }
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __exit__(&self, _kind: &Bound<PyAny>, _error: &Bound<PyAny>, _trace: &Bound<PyAny>) {
        self.end();
    }
}

impl Drop for Interval {
    fn drop(&mut self) {
        self.end();
    }
}
