//! One word per thread that says what the next annotation may assume, so that a single comparison
//! clears the usual one.
//!
//! | word | meaning |
//! |---|---|
//! | a set of backends | ready: exactly these know the thread, and its stack has room |
//! | a token | the innermost range is this *leaf*, which is not on the stack but has room there |
//! | `BUSY` | inside the facade, where further annotations are dropped |
//! | `UNREADY` | the stack is not mapped yet, or is full |
//!
//! A range with nothing inside it, which is where overhead matters, never touches the stack.

use std::cell::Cell;

use super::set::Set;
use super::stack::{Frame, Token};
use super::thread::Thread;
use crate::Domain;

const BUSY: u64 = 1 << 15;
const UNREADY: u64 = 1 << 14;
const _: () = assert!((Set::UNSTARTED.0 as u64) < UNREADY);

pub(super) struct State {
    word: Cell<u64>,
    leaf_domain: Cell<&'static Domain>,
}

impl State {
    pub(super) const fn new() -> Self {
        Self { word: Cell::new(UNREADY), leaf_domain: Cell::new(&crate::domain::DEFAULT) }
    }
}

/// Keeps a thread busy, with all of its ranges on the stack.
pub(super) struct Busy(&'static Thread);

impl Drop for Busy {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.settle();
    }
}

impl Thread {
    /// Marks the thread busy, unless it is already.
    #[inline(always)]
    pub(super) fn enter(&'static self) -> Option<Busy> {
        let word = self.state.word.replace(BUSY);
        if word >= Token::FIRST {
            self.stack_leaf(word);
        }
        (word != BUSY).then(|| Busy(self))
    }

    /// Like `enter`, after starting up, and only if anyone listens.
    pub(super) fn enter_if_heard(&'static self) -> Option<Busy> {
        if super::has_listener() { self.enter() } else { None }
    }

    /// Sets the word of a thread that has no leaf.
    #[inline(always)]
    fn settle(&self) {
        let ready = self.introduced.get().0.into();
        self.state.word.set(if self.stack.has_room() { ready } else { UNREADY });
    }

    #[inline(always)]
    fn stack_leaf(&self, token: u64) {
        self.stack.push(Frame { token: Token(token), domain: Some(self.state.leaf_domain.get()) });
    }

    /// Runs `call`, which does not unwind, as busy, and leaves the word at `after`.
    #[inline(always)]
    fn while_busy<T>(&self, after: u64, call: impl FnOnce() -> T) -> T {
        self.state.word.set(BUSY);
        let result = call();
        self.state.word.set(after);
        result
    }

    /// Runs `call` as busy, if the thread is ready for exactly the backends `to`.
    #[inline(always)]
    pub(super) fn if_ready<T>(&self, to: Set, call: impl FnOnce() -> T) -> Option<T> {
        let word = self.state.word.get();
        (Token(word).to() == to).then(|| self.while_busy(word, call))
    }

    /// Whether a leaf can be opened for the backends `to`, after moving the old one to the stack.
    #[inline(always)]
    pub(super) fn make_way(&self, to: Set) -> bool {
        let word = self.state.word.get();
        if word == to.0.into() {
            return true;
        }
        super::unusual();
        if Token(word).to() != to {
            return false;
        }
        self.while_busy(UNREADY, || self.stack_leaf(word));
        self.stack.has_room()
    }

    /// Opens a leaf, after `make_way`.
    #[inline(always)]
    pub(super) fn open_leaf(&self, token: Token, domain: &'static Domain, push: impl FnOnce()) {
        self.while_busy(token.0, || {
            self.state.leaf_domain.set(domain);
            push();
        });
    }

    /// Opens a leaf that no backend gets, if the thread is ready and has none.
    #[inline(always)]
    pub(super) fn open_silent_leaf(&self, token: Token) -> bool {
        let is_ready = self.state.word.get() < UNREADY;
        if is_ready {
            self.state.word.set(token.0);
        }
        is_ready
    }

    /// The leaf's token, if there is a leaf. Otherwise a value that no range has.
    #[inline(always)]
    pub(super) fn leaf(&self) -> Token {
        Token(self.state.word.get())
    }

    /// Closes the leaf, which the backends `to` got.
    #[inline(always)]
    pub(super) fn close_leaf(&self, to: Set, pop: impl FnOnce(&'static Domain)) {
        self.while_busy(to.0.into(), || pop(self.state.leaf_domain.get()));
    }

    #[inline(always)]
    pub(super) fn close_silent_leaf(&self) {
        self.state.word.set(self.introduced.get().0.into());
    }

    /// Makes the top of the stack the leaf again if it is `wanted`, and the thread is ready for the
    /// backends that got it.
    #[inline(always)]
    pub(super) fn restore_leaf(&self, wanted: impl Fn(Token) -> bool) -> bool {
        super::unusual();
        let Some(Frame { token, domain: Some(domain) }) = self.stack.top() else { return false };
        let is_usual = wanted(token) && self.state.word.get() == token.to().0.into();
        if is_usual {
            self.open_leaf(token, domain, || self.stack.depth.update(|depth| depth - 1));
        }
        is_usual
    }
}
