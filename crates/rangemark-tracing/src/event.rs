//! Events, which become marks.

use std::fmt;

use rangemark::source::{self, Annotation};
use rangemark::{Fields, Value};
use tracing_core::{Event, Level};

use crate::callsite::{Callsite, Style};
use crate::given::{self, Attributes, Given, Role};

/// How many fields the facade takes.
const MAX_FIELDS: usize = 16;

pub(crate) fn mark(event: &Event<'_>, style: &Style) {
    let Some((_, callsite)) = Callsite::find(event.metadata(), style) else { return };
    if !callsite.domain.is_enabled() {
        return;
    }
    if callsite.is_frame_end {
        return callsite.place(Annotation::new("frame")).role(source::Role::StepEnd).mark();
    }
    let mut attributes = Attributes::default();
    if callsite.has_attributes {
        event.record(&mut given::visitor(|field, value| attributes.take(field.name(), value)));
    }
    let mark = Mark { event, callsite };
    let add = |fields: &mut Fields| mark.add_fields(fields, &attributes);
    attributes
        .apply(callsite.place(Annotation::format(format_args!("{mark}"))).fields(&add))
        .mark();
}

struct Mark<'a> {
    event: &'a Event<'a>,
    callsite: &'a Callsite,
}

impl Mark<'_> {
    /// Calls `take` for each field but the message, and the origin of a record from the `log` crate.
    fn each_field(&self, mut take: impl FnMut(&str, Given<'_>, Role)) {
        self.event.record(&mut given::visitor(|field, value| match (field.name(), value) {
            ("message", _)
            | ("log.target" | "log.module_path" | "log.file", Given::Text(_))
            | ("log.line", Given::Number(Value::U64(_))) => {}
            (name, _) if self.callsite.has_attributes => take(name, value, Role::of(name, value)),
            (name, _) => take(name, value, Role::Ordinary),
        }));
    }

    fn add_fields(&self, fields: &mut Fields, attributes: &Attributes) {
        let metadata = self.event.metadata();
        // Trouble should stand out. But NVTX has room for either a plain payload or fields.
        let has_room = metadata.fields().len() < MAX_FIELDS && attributes.payload.is_none();
        if *metadata.level() <= Level::WARN && has_room {
            fields.add("level", metadata.level().as_str());
        }
        self.each_field(|name, value, role| {
            if role != Role::Payload {
                value.add_to(fields, name);
            }
        });
    }
}

/// The message, and then perhaps the other fields.
impl fmt::Display for Mark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let metadata = self.event.metadata();
        let mut message = None;
        self.event.record(&mut given::visitor(|field, value| {
            if field.name() == "message" && message.is_none() {
                message = Some(value.write(f, field.name()));
            }
        }));
        let mut result = message.unwrap_or_else(|| match metadata.line() {
            // The name that `tracing` makes up holds the whole path of the file.
            Some(line) if metadata.name().starts_with("event ") => {
                write!(f, "{}:{line}", metadata.target())
            }
            _ => f.write_str(metadata.name()),
        });
        if self.callsite.labels_with_fields {
            self.each_field(|name, value, role| {
                if role == Role::Ordinary && result.is_ok() {
                    result = write!(f, " {name}=").and_then(|()| value.write(f, name));
                }
            });
        }
        result
    }
}
