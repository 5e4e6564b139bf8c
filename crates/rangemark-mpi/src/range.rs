//! Opens and closes the range of a call. All calls share these functions.

use rangemark::Range;

use crate::domain::Name;
use crate::traffic::Message;

/// Opens the range of a call that may know something of its `message` from the start.
pub(crate) fn open(name: &Name, payload: Option<u64>, message: Option<Message>) -> Range {
    let annotation = name.annotation();
    let annotation = payload.map_or(annotation, |bytes| annotation.payload(bytes));
    match message {
        Some(message) => annotation.fields(&|fields| message.add_to(fields)).range(),
        None => annotation.range(),
    }
}

/// Closes a range with what has become known of its `message` since.
pub(crate) fn close_for(range: Range, message: Message) {
    range.close_with(&|fields| message.add_to(fields));
}
