//! What one thread is in: its ranges of all stacks in the order of their starts, and the parents that
//! it has entered.

use rangemark_format::Role;
use rangemark_format::calls::Handle;

use super::calls::CallId;
use super::series::Followed;
use crate::model::{Label, NodeId};
use crate::trace::Place;

/// What a child needs to know of its parent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parent {
    /// It may have ended.
    pub(crate) call: Option<CallId>,
    /// `None` for no range, and for one that the query leaves out.
    pub(crate) node: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum What {
    /// A range that is a call by itself.
    Call,
    /// A poll of an async call.
    Poll,
    /// No range, but a parent that the thread has entered.
    Entered,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub(crate) what: What,
    pub(crate) place: Place,
    pub(crate) start: u64,
    /// It as the parent of what is inside it.
    pub(crate) own: Parent,
    /// Its parent, or the one that was entered, if that is not the frame below it.
    pub(crate) stated: Handle,
    pub(crate) label: Label,
    /// What it has in common with the names that differ from its own only in their numbers.
    pub(crate) family: u64,
    pub(crate) role: Option<Role>,
    pub(super) followed: Followed,
    /// Whether its row is also that of its parent.
    pub(crate) is_repeat: bool,
    /// Whether ranges of its name cross those of other stacks. Only its own stack's then lie under it.
    pub(crate) is_apart: bool,
    /// Whether it, or the range around it on its own stack, has been crossed by now.
    pub(crate) is_crossed: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Stack {
    pub(crate) frames: Vec<Frame>,
}

impl Stack {
    /// The innermost frame of the stack `place`.
    #[inline]
    pub(crate) fn innermost_of(&self, place: Place) -> Option<&Frame> {
        self.frames.iter().rfind(|frame| frame.place == place)
    }

    /// What a new range lies under, unless it is apart.
    #[inline]
    pub(crate) fn parent(&self) -> Option<&Frame> {
        self.frames.iter().rfind(|frame| !frame.is_apart)
    }

    /// The range that a launch is for. A wait for the GPU is no range of the program's.
    #[inline]
    pub(crate) fn launcher(&self) -> Option<&Frame> {
        let ranges = || self.frames.iter().filter(|frame| frame.role != Some(Role::DeviceWait));
        ranges().rfind(|frame| !frame.is_crossed).or_else(|| ranges().next_back())
    }

    /// Removes the innermost frame of the stack `place`. `crosses` gets the family of each stacked range
    /// that turns out to cross another stack's. The recorder's totals go by the same rule.
    #[inline]
    pub(crate) fn remove(&mut self, place: Place, crosses: impl FnMut(u64)) -> Option<Frame> {
        if self.frames.last()?.place != place {
            self.raise(place, crosses)?;
        }
        self.frames.pop()
    }

    /// Moves the innermost frame of the stack `place` to the top, past those of other stacks.
    #[cold]
    fn raise(&mut self, place: Place, mut crosses: impl FnMut(u64)) -> Option<()> {
        let index = self.frames.iter().rposition(|frame| frame.place == place)?;
        self.frames[index..].rotate_left(1);
        let (removed, later) = self.frames[index..].split_last_mut()?;
        let mut later = later.iter_mut().filter(|frame| !frame.is_crossed);
        if place == Place::Thread {
            for frame in later {
                frame.is_crossed = true;
                crosses(frame.family);
            }
        } else if !removed.is_crossed && later.next().is_some() {
            crosses(removed.family);
        }
        Some(())
    }
}
