//! Opens and closes the range of a call.
//!
//! The facade's path is compiled into each of these functions, where the category, the colour and
//! the names of the fields are constants. All calls share them.

use rangemark::__private::{close_with, open_described};
use rangemark::source::Annotation;
use rangemark::{Fields, Range};

use crate::domain::{Name, styled};
use crate::traffic::Message;

#[inline(never)]
pub(crate) fn open(name: &Name, payload: Option<u64>) -> Range {
    open_any(name, payload, || None)
}

/// For a call that knows something of its `message` from the start.
#[inline(never)]
pub(crate) fn open_for(name: &Name, payload: Option<u64>, message: &Message) -> Range {
    let add = &fields_of(message);
    open_any(name, payload, move || Some(add))
}

/// Closes a range with what has become known of its `message` since.
#[inline(never)]
pub(crate) fn close_for(range: Range, message: &Message) {
    close_with(range, fields_of(message));
}

#[inline(always)]
fn fields_of(message: &Message) -> impl Fn(&mut Fields) {
    #[inline(always)]
    move |fields| message.add_to(fields)
}

/// `fields` is a closure so that the compiler still knows which function adds them.
#[inline(always)]
fn open_any<'a>(
    name: &Name,
    payload: Option<u64>,
    fields: impl Fn() -> Option<&'a dyn Fn(&mut Fields)> + Copy,
) -> Range {
    #[inline(always)]
    fn complete<'a>(
        annotation: Annotation<'a>,
        payload: Option<u64>,
        fields: Option<&'a dyn Fn(&mut Fields)>,
    ) -> Annotation<'a> {
        let annotation = payload.map_or(annotation, |bytes| annotation.payload(bytes));
        fields.map_or(annotation, |add| annotation.fields(add))
    }
    #[cold]
    #[inline(never)]
    fn without_site(
        name: &Name,
        payload: Option<u64>,
        fields: Option<&dyn Fn(&mut Fields)>,
    ) -> Range {
        complete(name.annotation(), payload, fields).range()
    }
    match name.site() {
        Some(site) => open_described(
            #[inline(always)]
            move || complete(styled(Annotation::at(site)), payload, fields()),
        ),
        None => without_site(name, payload, fields()),
    }
}
