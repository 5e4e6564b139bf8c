//! The spans that this thread is in. They may be exited in any order, while ranges must nest.

use std::cell::RefCell;

use rangemark::Range;

use crate::cache::Key;
use crate::label::Label;

struct Entry {
    key: Key,
    label: Label,
    _range: Range,
}

struct Stack(Vec<Entry>);

impl Drop for Stack {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack(Vec::new())) };
}

/// Gives `None` if the thread is ending, or an allocator came back here. Ranges are opened and
/// closed outside of `change`, since a backend may use spans of its own.
#[inline]
fn with_stack<T>(change: impl FnOnce(&mut Vec<Entry>) -> Option<T>) -> Option<T> {
    STACK.try_with(|stack| change(&mut stack.try_borrow_mut().ok()?.0)).ok()?
}

#[inline]
pub(crate) fn enter(key: Key, label: Label) {
    let entry = Entry { key, _range: label.open(), label };
    with_stack(|stack| {
        stack.push(entry);
        Some(())
    });
}

#[inline]
pub(crate) fn exit(key: Key) {
    if with_stack(|stack| stack.pop_if(|top| top.key == key)).is_none() {
        exit_out_of_order(key);
    }
}

/// Closes the span and those entered after it, then opens those again.
#[cold]
fn exit_out_of_order(key: Key) {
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
