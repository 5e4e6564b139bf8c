//! The spans that this thread is in. They may be exited in any order, while ranges must nest.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr;

use rangemark::Range;
use rangemark::source::Annotation;
use tracing_core::span::{Id, Record};

use crate::course::Way;
use crate::memory;
use crate::span::{Shown, Span, outdated};

/// Who entered a span, and the id that it has there. Layers have numbers from 1.
pub(crate) type Key = (u64, u64);

/// The subscriber of `init`, in a [`Key`].
pub(crate) const SUBSCRIBER: u64 = 0;

struct Entry {
    key: Key,
    span: Span,
    shown: Shown,
    /// What is open as the thread ends stays open, as it would under `range!`.
    range: ManuallyDrop<Range>,
    /// For a span that is followed: how it was entered, and whether that continues its course.
    followed: Option<(Way, bool)>,
}

impl Entry {
    /// Opens the range of a span that has a slot. The first `depth` entries of the stack are around it.
    #[inline(never)]
    fn open(key: Key, span: Span, way: Way, depth: usize) -> Self {
        if !span.is_followed() {
            let (range, shown) = span.send(|annotation| annotation.range());
            return Self { key, span, shown, range: ManuallyDrop::new(range), followed: None };
        }
        let look = |stack: &mut Vec<Entry>| {
            let around = stack.get(..depth).unwrap_or(stack);
            let host = around.iter().rfind(|entry| entry.key.0 == key.0)?;
            Some((host.span.0, around.iter().any(|entry| entry.key == key)))
        };
        let (host, is_inside) = with_stack(look).unwrap_or_default();
        let (range, shown, is_next) = span.begin_entry(way, host, is_inside);
        Self { key, span, shown, range: ManuallyDrop::new(range), followed: Some((way, is_next)) }
    }

    #[inline(always)]
    fn close(self) {
        #[cold]
        #[inline(never)]
        fn close_with_values(range: Range, span: Span, shown: Shown) {
            span.fields_since(shown, |name, value| range.record(name, value));
        }
        let range = ManuallyDrop::into_inner(self.range);
        if outdated(self.shown).is_some() {
            close_with_values(range, self.span, self.shown);
        } else {
            drop(range);
        }
        if let Some((way, is_next)) = self.followed {
            self.span.end_entry(way, is_next);
        }
    }
}

struct State {
    stack: RefCell<Vec<Entry>>,
    /// Whether the thread is ending, so that the stack's memory is freed whenever it is empty.
    has_ended: Cell<bool>,
}

thread_local! {
    static STATE: ManuallyDrop<State> = const {
        ManuallyDrop::new(State { stack: RefCell::new(Vec::new()), has_ended: Cell::new(false) })
    };
    static EXIT: Exit = const { Exit };
}

/// Gives `None` if an allocator came back here. Ranges are opened and closed outside of `change`,
/// since a backend may use spans of its own.
#[inline(always)]
fn with_state<T>(change: impl FnOnce(&mut Vec<Entry>, bool) -> Option<T>) -> Option<T> {
    // Unlike `with`, this is inlined.
    STATE
        .try_with(
            #[inline(always)]
            |state| {
                let mut stack = state.stack.try_borrow_mut().ok()?;
                change(&mut stack, state.has_ended.get())
            },
        )
        .ok()?
}

#[inline(always)]
fn with_stack<T>(change: impl FnOnce(&mut Vec<Entry>) -> Option<T>) -> Option<T> {
    with_state(
        #[inline(always)]
        |stack, _| change(stack),
    )
}

/// Enters `span`, whose handle holds `id`.
#[inline(always)]
pub(crate) fn enter(key: Key, span: Span, id: &Id) {
    push(match span.plain_site() {
        Some(site) => {
            let range = ManuallyDrop::new(Annotation::at(site).range());
            Entry { key, span, shown: None, range, followed: None }
        }
        None => {
            let [handle, depth] = [ptr::from_ref(id).addr(), ptr::from_ref(&key).addr()];
            Entry::open(key, span, Way { handle: handle as u32, depth: depth as u32 }, usize::MAX)
        }
    });
}

#[inline(always)]
fn push(entry: Entry) {
    #[cold]
    #[inline(never)]
    fn grow_and_push(entry: Entry) {
        let grow = |stack: &mut Vec<Entry>| memory::or_count(stack.try_reserve(8));
        match memory::unless_busy(|| with_stack(grow).map(|()| EXIT.try_with(|_| ()))) {
            Some(_) => push(entry),
            None => entry.close(),
        }
    }
    let mut entry = Some(entry);
    with_stack(
        #[inline(always)]
        |stack| (stack.len() != stack.capacity()).then(|| entry.take().map(|it| stack.push(it))),
    );
    entry.into_iter().for_each(grow_and_push);
}

#[inline(always)]
pub(crate) fn exit(key: Key) {
    let pop = |stack: &mut Vec<Entry>, has_ended: bool| {
        let is_on_top = stack.last()?.key == key && !has_ended;
        Some(if is_on_top { stack.pop() } else { None })
    };
    match with_state(pop) {
        Some(Some(entry)) => entry.close(),
        Some(None) => exit_any(key),
        None => {}
    }
}

/// Closes the span and any that were entered after it, then opens those again.
#[cold]
#[inline(never)]
fn exit_any(key: Key) {
    let find = |stack: &mut Vec<Entry>| {
        Some(stack.iter().rposition(|entry| entry.key == key)?..stack.len())
    };
    let Some(places) = with_stack(find) else { return };
    let take = |entry: &mut Entry| Entry { range: std::mem::take(&mut entry.range), ..*entry };
    for place in places.clone().rev() {
        with_stack(|stack| stack.get_mut(place).map(take)).into_iter().for_each(Entry::close);
    }
    with_stack(|stack| (places.start < stack.len()).then(|| stack.remove(places.start)));
    for place in places {
        let closed = with_stack(|stack| stack.get(place).map(|it| (it.key, it.span, it.followed)));
        if let Some((key, span, followed)) = closed {
            let reopened = Entry::open(key, span, followed.unwrap_or_default().0, place);
            with_stack(|stack| stack.get_mut(place).map(|entry| *entry = reopened));
        }
    }
    free_if_unused();
}

/// Adds or replaces values of `span`. If it is followed, this thread's innermost range of it gets
/// them at once, so that they outlast a kill.
pub(crate) fn record(span: Span, values: &Record<'_>) {
    span.keep(values);
    if !span.is_followed() {
        return;
    }
    let take = |stack: &mut Vec<Entry>| {
        let place = stack.iter().rposition(|entry| entry.span.0 == span.0)?;
        let Entry { range, shown, .. } = &mut stack[place];
        let newest = shown.map(|(slot, _)| (slot, slot.kept.version()));
        Some((place, std::mem::take(range), std::mem::replace(shown, newest)))
    };
    if let Some((place, range, shown)) = with_stack(take) {
        span.fields_since(shown, |name, value| range.record(name, value));
        with_stack(|stack| stack.get_mut(place).map(|entry| entry.range = range));
    }
}

/// The innermost span that `who` entered.
pub(crate) fn current(who: u64) -> Option<Span> {
    with_stack(|stack| Some(stack.iter().rfind(|entry| entry.key.0 == who)?.span))
}

/// The state has no destructor, so that spans work in the destructors of the program's own
/// thread-locals. This frees its memory in place of one.
struct Exit;

impl Drop for Exit {
    fn drop(&mut self) {
        STATE.with(|state| state.has_ended.set(true));
        free_if_unused();
    }
}

fn free_if_unused() {
    let free = |stack: &mut Vec<Entry>, has_ended: bool| {
        (has_ended && stack.is_empty()).then(|| *stack = Vec::new())
    };
    memory::unless_busy(|| with_state(free));
}
