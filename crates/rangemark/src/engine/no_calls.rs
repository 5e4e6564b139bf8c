//! The names of `calls.rs`, for a build with no recorder. Its types have no size.

use crate::model::Input;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Parent;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Call;

pub(crate) enum Origin {
    Single,
    Async,
    Place(u16),
}

inert! {
    are_followed() -> bool = false;
    current() -> Parent = Parent;
    suspend(&mut Call);
    finish(Option<Input<'_>>, &Call, Option<u64>, bool);
    set_async(u16, bool);
    new(Origin) -> Call = Call;
    state(&Call) -> (Parent, u64, u64) = (Parent, 0, 0);
    from_number(u64) -> Parent = Parent;
    number(Parent) -> u64 = 0;
}

#[inline]
pub(crate) fn enter<Kind, Opened>(_: Parent, _: Kind) -> Option<Opened> {
    None
}

#[inline]
pub(crate) fn poll<Opened>(_: Input<'_>, _: Option<&mut Call>, _: Parent) -> Option<Opened> {
    None
}
