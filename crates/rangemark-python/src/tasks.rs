//! Ranges in coroutines and generators, which stay open while other code runs on their thread.
//!
//! Each is an async call of the engine's. A decorated function's call is *watched*: its wrapper says when
//! it runs. Nothing tells us when a `with` is suspended, so before each annotation [`settle`] asks the
//! frames. The calls that are open around some code form a chain in a context variable, which Python
//! hands on to new tasks, and so those find their parent.

use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::frames;
use crate::library::{Annotation, api};

/// The context variable that holds the innermost call. A program with no async call never has one.
static CHAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

thread_local! {
    /// What this thread's stack in the engine holds besides plain ranges, from the outside in.
    static STACK: RefCell<Vec<Layer>> = const { RefCell::new(Vec::new()) };
}

struct Layer {
    /// `None` for a parent that the thread has entered.
    call: Option<Py<Call>>,
    /// The handle of the coroutine's call that the ranges inside this layer are known to lie under.
    anchor: u64,
    /// The plain range for which the parent was entered, and with which it is left.
    scope: u64,
}

/// An async call that has begun.
#[pyclass(frozen, module = "rangemark._native")]
pub(crate) struct Call {
    id: u64,
    handle: u64,
    /// A generator runs in its consumer's context, so it is no parent of the tasks that are made there.
    is_generator: bool,
    /// The thread on whose stack it is now, or zero.
    running_on: AtomicU64,
    /// The thread on which it began.
    home: u64,
    has_ended: AtomicBool,
    /// The frame that it runs with, unless it is watched, and the next call in the chain.
    frame: Mutex<Option<Py<PyAny>>>,
    outer: Mutex<Option<Py<Call>>>,
}

fn this_thread() -> u64 {
    STACK.with(|stack| std::ptr::from_ref(stack).addr() as u64)
}

fn copy_of<'py, T>(py: Python<'py>, cell: &Mutex<Option<Py<T>>>) -> Option<Bound<'py, T>> {
    cell.lock().ok()?.as_ref().map(|it| it.bind(py).clone())
}

/// Dropping a reference may run any code, so it is done with no lock held.
fn clear<T>(cell: &Mutex<Option<Py<T>>>) {
    drop(cell.lock().ok().and_then(|mut it| it.take()));
}

/// The calls around the running code, from the inside out. One that has ended is the last, unless it is
/// a generator's: those end in any order, and are skipped.
fn chain(py: Python<'_>) -> impl Iterator<Item = Bound<'_, Call>> {
    let innermost = CHAIN
        .get(py)
        .and_then(|it| it.bind(py).call_method1(intern!(py, "get"), (py.None(),)).ok());
    let all =
        std::iter::successors(innermost.and_then(|it| it.cast_into::<Call>().ok()), move |call| {
            copy_of(py, &call.get().outer)
        });
    all.filter(|call| !(call.get().is_generator && call.get().has_ended.load(Relaxed)))
}

fn set_innermost(py: Python<'_>, call: Option<&Bound<'_, Call>>) -> PyResult<()> {
    let new =
        || py.import("contextvars")?.call_method1("ContextVar", ("rangemark",)).map(Bound::unbind);
    CHAIN.get_or_try_init(py, new)?.call_method1(py, intern!(py, "set"), (call,)).map(drop)
}

/// Where the next range belongs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    /// The handle of the innermost coroutine's call around the running code, or zero.
    anchor: u64,
    /// Whether that has to be stated as the parent, since it is another task's or another thread's.
    is_elsewhere: bool,
}

impl Place {
    pub(crate) fn parent(self) -> u64 {
        if self.is_elsewhere { self.anchor } else { 0 }
    }

    /// Has the thread enter the parent if it must, and says whether it did.
    #[inline]
    pub(crate) fn arrive(self) -> bool {
        self.is_elsewhere.then(|| self.enter(self.anchor)).is_some()
    }

    /// Opens a plain range here, and gives what [`close`] takes.
    #[inline]
    pub(crate) fn open(self, annotation: &Annotation) -> u64 {
        let (has_entered, scope) = (self.arrive(), annotation.open());
        match scope {
            _ if !has_entered => {}
            0 => leave(),
            _ => STACK.with_borrow_mut(|stack| {
                stack.last_mut().into_iter().for_each(|it| it.scope = scope);
            }),
        }
        scope
    }

    /// Puts this thread's next ranges under `parent`, until [`leave`].
    pub(crate) fn enter(self, parent: u64) {
        (api().enter)(parent);
        STACK.with_borrow_mut(|stack| {
            stack.push(Layer { call: None, anchor: self.anchor, scope: 0 });
        });
    }
}

#[inline]
pub(crate) fn close(py: Python<'_>, scope: u64) {
    suspend_stale(py);
    (api().close)(scope);
    let has_entered =
        || STACK.with_borrow(|stack| stack.last().is_some_and(|it| it.scope == scope));
    if CHAIN.get(py).is_some() && scope != 0 && has_entered() {
        leave();
    }
}

pub(crate) fn leave() {
    if STACK.with_borrow_mut(|stack| stack.pop_if(|layer| layer.call.is_none())).is_some() {
        (api().leave)();
    }
}

/// Brings the thread's stack in line with the frames that run now.
#[inline]
pub(crate) fn settle(py: Python<'_>) -> Place {
    if CHAIN.get(py).is_some() { resume_running(py) } else { Place::default() }
}

/// The part of [`settle`] that must come before a range is closed.
#[inline]
pub(crate) fn suspend_stale(py: Python<'_>) {
    let innermost =
        || STACK.with_borrow(|stack| Some(stack.last()?.call.as_ref()?.bind(py).clone()));
    while CHAIN.get(py).is_some()
        && let Some(call) = innermost()
        && (call.get().has_ended.load(Relaxed) || call.get().is_frame_running(py) == Some(false))
    {
        Call::suspend(&call);
    }
}

fn resume_running(py: Python<'_>) -> Place {
    suspend_stale(py);
    let calls: Vec<_> = chain(py).collect();
    for call in calls.iter().rev() {
        let it = call.get();
        if it.running_on.load(Relaxed) == 0
            && it.home == this_thread()
            && it.is_frame_running(py) == Some(true)
        {
            Call::run(call, 0);
        }
    }
    let anchor = calls.iter().map(Bound::get).find(|it| !it.is_generator).map_or(0, |it| it.handle);
    let is_here =
        anchor == 0 || STACK.with_borrow(|stack| stack.iter().any(|it| it.anchor == anchor));
    Place { anchor, is_elsewhere: !is_here }
}

impl Call {
    /// Starts a call, which runs for as long as `frame` does, or else until it is suspended.
    pub(crate) fn start<'py>(
        py: Python<'py>,
        annotation: &Annotation,
        frame: Option<Bound<'py, PyAny>>,
        is_generator: bool,
    ) -> PyResult<Bound<'py, Self>> {
        let (place, is_watched) = (settle(py), frame.is_none());
        let outer = Mutex::new(chain(py).next().map(Bound::unbind));
        let id = annotation.start_call(place.parent(), is_watched);
        let call = Self {
            id,
            handle: (api().current)(),
            is_generator,
            running_on: AtomicU64::new(0),
            home: this_thread(),
            has_ended: AtomicBool::new(false),
            frame: Mutex::new(frame.map(Bound::unbind)),
            outer,
        };
        let call = Bound::new(py, call)?;
        Self::run(&call, place.anchor);
        set_innermost(py, Some(&call))?;
        Ok(call)
    }

    /// `None` if it is watched, or has ended.
    fn is_frame_running(&self, py: Python<'_>) -> Option<bool> {
        copy_of(py, &self.frame).map(|frame| frames::outer(&frame).is_some())
    }

    /// Puts it on this thread's stack. A generator's ranges stay `under` the coroutine's call around it.
    fn run(call: &Bound<'_, Self>, under: u64) {
        let it = call.get();
        it.running_on.store(this_thread(), Relaxed);
        (api().resume_call)(it.id);
        let layer = Layer {
            call: Some(call.clone().unbind()),
            anchor: if it.is_generator { under } else { it.handle },
            scope: 0,
        };
        STACK.with_borrow_mut(|stack| stack.push(layer));
    }

    /// Lends `add` the call's scope, for fields. It has one only while it runs.
    pub(crate) fn with_scope(call: &Bound<'_, Self>, add: impl FnOnce(u64)) {
        let is_suspended = call.get().running_on.load(Relaxed) == 0;
        if is_suspended {
            Self::run(call, 0);
        }
        add((api().scope_of_call)(call.get().id));
        if is_suspended {
            Self::suspend(call);
        }
    }
}

#[pymethods]
impl Call {
    /// Says that the function runs again.
    fn resume(call: &Bound<'_, Self>) {
        let place = settle(call.py());
        if call.get().running_on.load(Relaxed) == 0 && !call.get().has_ended.load(Relaxed) {
            Self::run(call, place.anchor);
        }
    }

    /// Takes it off this thread's stack, with the calls inside it.
    fn suspend(call: &Bound<'_, Self>) {
        let is_it = |layer: &Layer| layer.call.as_ref().is_some_and(|it| it.is(call));
        let layers = STACK
            .with_borrow_mut(|stack| stack.iter().rposition(is_it).map(|at| stack.split_off(at)));
        for layer in layers.iter().flatten().rev() {
            match layer.call.as_ref().map(Py::get) {
                Some(call) if call.has_ended.load(Relaxed) => {}
                Some(call) => {
                    call.running_on.store(0, Relaxed);
                    (api().suspend_call)(call.id);
                }
                None => (api().leave)(),
            }
        }
    }

    /// Ends it.
    pub(crate) fn end(call: &Bound<'_, Self>) -> PyResult<()> {
        let (it, py) = (call.get(), call.py());
        let is_innermost = chain(py)
            .find(|other| other.is(call) || !other.get().is_generator)
            .is_some_and(|it| it.is(call));
        Self::suspend(call);
        if it.has_ended.swap(true, Relaxed) {
            return Ok(());
        }
        (api().end_call)(it.id);
        clear(&it.frame);
        if !it.is_generator {
            // Tasks that it has made may live on, and need only its handle.
            let outer = copy_of(py, &it.outer);
            clear(&it.outer);
            if is_innermost {
                return set_innermost(py, outer.as_ref());
            }
        }
        Ok(())
    }
}
