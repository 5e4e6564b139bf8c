//! The spans that this thread is in. They may be exited in any order, while ranges must nest.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use rangemark::Range;
use rangemark::source::Annotation;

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
}

impl Entry {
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

#[inline(always)]
pub(crate) fn enter(key: Key, span: Span) {
    #[inline(never)]
    fn enter_any(key: Key, span: Span) {
        let (range, shown) = span.open();
        push(key, span, shown, range);
    }
    match span.plain_site() {
        Some(site) => push(key, span, None, Annotation::at(site).range()),
        None => enter_any(key, span),
    }
}

#[inline(always)]
fn push(key: Key, span: Span, shown: Shown, range: Range) {
    #[cold]
    #[inline(never)]
    fn grow_and_push(key: Key, span: Span, shown: Shown, range: Range) {
        let grow = |stack: &mut Vec<Entry>| memory::or_count(stack.try_reserve(8));
        if memory::unless_busy(|| with_stack(grow).map(|()| EXIT.try_with(|_| ()))).is_some() {
            push(key, span, shown, range);
        }
    }
    let mut range = ManuallyDrop::new(range);
    let pushed = with_stack(
        #[inline(always)]
        |stack| {
            (stack.len() != stack.capacity()).then(|| {
                stack.push(Entry { key, span, shown, range: std::mem::take(&mut range) });
            })
        },
    );
    if pushed.is_none() {
        grow_and_push(key, span, shown, ManuallyDrop::into_inner(range));
    }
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
        if let Some((key, span)) = with_stack(|stack| stack.get(place).map(|e| (e.key, e.span))) {
            let (range, shown) = span.open();
            let reopened = Entry { key, span, shown, range: ManuallyDrop::new(range) };
            with_stack(|stack| stack.get_mut(place).map(|entry| *entry = reopened));
        }
    }
    free_if_unused();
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
