//! Opening and closing nested ranges, and keeping them balanced.

use super::misuse::Misuse;
use super::set::Set;
use super::stack::{Frame, Kind, Token};
use super::text::Text;
use super::thread::Thread;
use super::{dispatch, events};
use crate::Domain;
use crate::annotation::Annotation;
use crate::domain::DEFAULT;

/// Opens any range.
#[inline(never)]
pub(super) fn open(annotation: &Annotation<'_>, kind: Kind) -> Token {
    let thread = Thread::current();
    let Some((_busy, live)) = events::enter(thread) else { return Token::NONE };
    let domain = annotation.domain.interned();
    let to = live & domain.shown();
    let Some(token) = add_frame(thread, kind, domain, to) else { return Token::NONE };
    if !to.is_empty() {
        dispatch::push(to, &events::event(annotation, domain, &mut Text::new()));
    }
    token
}

/// Opens a guarded range that no backend gets.
#[inline(never)]
pub(super) fn open_silent() -> Token {
    let thread = Thread::current();
    let Some(_busy) = thread.enter_if_heard() else { return Token::NONE };
    add_frame(thread, Kind::Guarded, &DEFAULT, Set::EMPTY).unwrap_or(Token::NONE)
}

#[inline(always)]
fn add_frame(thread: &Thread, kind: Kind, domain: &'static Domain, to: Set) -> Option<Token> {
    let stack = &thread.stack;
    if !stack.has_room() {
        thread.map_stack();
    }
    let token = stack.new_token(kind, to);
    if stack.push(Frame { token, domain: Some(domain) }) {
        return Some(token);
    }
    Misuse::TooDeep.report(format_args!("dropped; is a pop missing?"));
    // A guard knows that it opened nothing, but a pop has to find out.
    stack.depth.update(|depth| depth + usize::from(kind == Kind::Bare));
    None
}

/// Closes the range of the guard that holds `token`, and all that is open inside it.
#[inline(never)]
pub(super) fn close(token: Token) {
    let thread = Thread::current();
    let Some(_busy) = thread.enter() else { return };
    // If it is not found, it was closed with a range around it.
    if let Some(below) = thread.stack.find(|open| open == token) {
        close_down_to(thread, below);
    }
}

/// Closes the range of the latest bare push, and all that is open inside it.
#[inline(never)]
pub(super) fn pop() {
    let thread = Thread::current();
    let Some(_busy) = thread.enter_if_heard() else { return };
    let stack = &thread.stack;
    if stack.depth.get() > stack.frames.get().len() {
        // Its push was dropped for being too deep.
        return stack.depth.update(|depth| depth - 1);
    }
    match stack.find(Token::is_bare) {
        Some(below) => close_down_to(thread, below),
        None => Misuse::SurplusPop.report(format_args!("ignored")),
    }
}

#[inline(always)]
fn close_down_to(thread: &Thread, depth: usize) {
    let stack = &thread.stack;
    // Unwinding skips pops, and that is not the program's fault.
    if stack.depth.get() > depth + 1 && !std::thread::panicking() {
        Misuse::OutOfOrder.report(format_args!("the inner one is closed with it"));
    }
    while stack.depth.get() > depth {
        let top = stack.top();
        stack.depth.update(|depth| depth - 1);
        if let Some(Frame { token, domain: Some(domain) }) = top {
            dispatch::pop(token.to(), domain);
        }
    }
}
