//! The spans that this thread is in. They may be exited in any order, while ranges must nest.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use rangemark::Range;
use rangemark::source::{Annotation, Site};

use crate::cache::Key;
use crate::label::Label;

struct Entry {
    key: Key,
    label: Label,
    _range: Range,
}

struct Stack(Vec<Entry>);

impl Drop for Stack {
    /// What is open as the thread ends stays open, as it would under `range!`.
    fn drop(&mut self) {
        self.0.drain(..).for_each(|entry| std::mem::forget(entry._range));
    }
}

/// A plain span with none inside it, which is where overhead matters. It is kept off the stack.
struct Leaf {
    key: Cell<Key>,
    /// With no destructor, a thread-local is quicker to reach.
    open: Cell<Option<(&'static Site, ManuallyDrop<Range>)>>,
}

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack(Vec::new())) };
    static LEAF: Leaf = const { Leaf { key: Cell::new((0, 0)), open: Cell::new(None) } };
}

/// Gives `None` if the thread is ending, or an allocator came back here. Ranges are opened and
/// closed outside of `change`, since a backend may use spans of its own.
fn with_stack<T>(change: impl FnOnce(&mut Vec<Entry>) -> Option<T>) -> Option<T> {
    STACK.try_with(|stack| change(&mut stack.try_borrow_mut().ok()?.0)).ok()?
}

#[inline(never)]
fn push(key: Key, label: Label, range: Range) {
    let entry = Entry { key, label, _range: range };
    with_stack(|stack| {
        stack.push(entry);
        Some(())
    });
}

#[inline(always)]
fn move_leaf_to_stack(leaf: &Leaf) {
    if let Some((site, range)) = leaf.open.take() {
        push(leaf.key.get(), Label::Plain(site), ManuallyDrop::into_inner(range));
    }
}

#[inline]
pub(crate) fn enter_plain(key: Key, site: &'static Site) {
    LEAF.with(|leaf| {
        move_leaf_to_stack(leaf);
        let range = ManuallyDrop::new(Annotation::at(site).range());
        leaf.key.set(key);
        leaf.open.set(Some((site, range)));
    });
}

pub(crate) fn enter(key: Key, label: Label) {
    LEAF.with(move_leaf_to_stack);
    let range = label.open();
    push(key, label, range);
}

#[inline]
pub(crate) fn exit(key: Key) {
    match LEAF.with(|leaf| if leaf.key.get() == key { leaf.open.take() } else { None }) {
        Some((_, range)) => drop(ManuallyDrop::into_inner(range)),
        None => exit_from_stack(key),
    }
}

/// Closes the span and any that were entered after it, then opens those again.
#[inline(never)]
fn exit_from_stack(key: Key) {
    LEAF.with(move_leaf_to_stack);
    if with_stack(|stack| stack.pop_if(|top| top.key == key)).is_some() {
        return;
    }
    let closed = with_stack(|stack| {
        let index = stack.iter().rposition(|entry| entry.key == key)?;
        Some(stack.split_off(index))
    });
    let innermost_first = closed.into_iter().flatten().rev();
    let labels: Vec<_> = innermost_first.map(|entry| (entry.key, entry.label)).collect();
    for (key, label) in labels.into_iter().rev().skip(1) {
        enter(key, label);
    }
}
