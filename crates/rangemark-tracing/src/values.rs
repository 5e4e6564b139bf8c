//! A span's fields in general: of any type and number, recorded later, or shaping the span.

use std::fmt::{self, Debug, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rangemark::source::Site;
use rangemark::{Fields, Value};
use tracing_core::field::Visit;

use crate::callsite::Callsite;
use crate::given::{self, Attributes, Given, Role};
use crate::memory::or_count;

/// Where the facade cuts a field's text, and a name. Formatting stops there.
const LONGEST_FIELD: usize = 256;
const LONGEST_NAME: usize = 4096;

#[derive(Default)]
pub(crate) struct Values {
    /// Those past `len` are from earlier spans, and are kept for their memory.
    items: Vec<Item>,
    len: usize,
    pub(crate) look: Look,
}

/// What the fields make of a span, besides being fields.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    pub(crate) attributes: Attributes,
    /// It takes the place of the call site's.
    pub(crate) site: Option<&'static Site>,
    pub(crate) has_label: bool,
}

#[derive(Default)]
struct Item {
    name: &'static str,
    /// If there is none, the value is `text`.
    number: Option<Value<'static>>,
    text: String,
    is_formatted: bool,
    role: Role,
    /// Which `record` of the span set it, or zero if the span was made with it.
    version: u64,
}

impl Item {
    #[inline]
    fn value(&self) -> Value<'_> {
        self.number.unwrap_or(Value::Text(&self.text))
    }

    #[inline(never)]
    fn set_text(&mut self, value: Given<'_>, longest: usize) {
        self.text.clear();
        self.number = None;
        self.is_formatted = matches!(value, Given::Formatted(_));
        let mut text = Capped { text: &mut self.text, room: longest };
        match value {
            Given::Text(given) => _ = text.write_str(given),
            Given::Formatted(given) => text.format(given),
            Given::Number(_) => {}
        }
    }
}

impl Values {
    /// Replaces the values with those that `record` visits. This runs the program's `Debug` code.
    #[inline(always)]
    pub(crate) fn read(&mut self, callsite: &Callsite, record: impl FnOnce(&mut dyn Visit)) {
        self.len = 0;
        if callsite.is_shaped_by_fields {
            self.look = Look::default();
            record(&mut given::visitor(|field, value| {
                self.add_shaping(callsite, field.name(), value);
            }));
        } else {
            record(&mut given::visitor(
                #[inline(always)]
                |field, value| _ = self.add(field.name(), value, Role::Ordinary, LONGEST_FIELD),
            ));
        }
    }

    /// Adds a field that may change the span's look.
    #[inline(never)]
    fn add_shaping(&mut self, callsite: &Callsite, name: &'static str, value: Given<'_>) {
        let role = if callsite.has_attributes { Role::of(name, value) } else { Role::Ordinary };
        if callsite.is_named_by_message && name == "message" {
            if let Some(item) = self.add(name, value, role, LONGEST_NAME) {
                self.look.site = callsite.site_named(&item.text);
                self.len -= usize::from(self.look.site.is_some());
            }
        } else if role != Role::Ordinary {
            self.look.attributes.take(name, value);
            self.add(name, value, role, LONGEST_FIELD);
        } else if callsite.labels_with_fields {
            self.look.has_label = true;
            self.add(name, value, role, LONGEST_NAME);
        } else if callsite.has_use_for_fields() {
            self.add(name, value, role, LONGEST_FIELD);
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        name: &'static str,
        value: Given<'_>,
        role: Role,
        longest: usize,
    ) -> Option<&Item> {
        self.grow()?;
        let item = self.items.get_mut(self.len)?;
        self.len += 1;
        (item.name, item.role, item.version) = (name, role, 0);
        match value {
            Given::Number(number) => item.number = Some(number),
            _ => item.set_text(value, longest),
        }
        Some(item)
    }

    /// Sees to it that there is an item past `len`.
    fn grow(&mut self) -> Option<()> {
        if self.len == self.items.len() {
            or_count(self.items.try_reserve_exact(1))?;
            self.items.push(Item::default());
        }
        Some(())
    }

    /// Moves the values of `newer` here, in place of those with the same name.
    pub(crate) fn merge(&mut self, newer: &mut Self, callsite: &Callsite, version: u64) {
        for new in newer.items.iter_mut().take(newer.len) {
            let known = self.items().position(|item| item.name == new.name);
            let index = known.or_else(|| self.grow().map(|()| self.len));
            if let Some((index, place)) = index.and_then(|at| Some((at, self.items.get_mut(at)?))) {
                self.len = self.len.max(index + 1);
                new.version = version;
                std::mem::swap(place, new);
            }
        }
        if callsite.is_shaped_by_fields {
            self.look.attributes.update(newer.look.attributes);
            self.look.site = newer.look.site.or(self.look.site);
            self.look.has_label |= newer.look.has_label;
        }
    }

    #[inline]
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.get(..self.len).unwrap_or_default().iter()
    }

    #[inline]
    pub(crate) fn add_to(&self, fields: &mut Fields) {
        for item in self.items().filter(|item| item.role != Role::Payload) {
            fields.add(item.name, item.value());
        }
    }

    /// The fields that were recorded after `version`. It is too late to set an open range's
    /// payload, so that is among them.
    pub(crate) fn since(&self, version: u64) -> impl Iterator<Item = (&str, Value<'_>)> {
        let newer = self.items().filter(move |item| item.version > version);
        newer.map(|item| (item.name, item.value()))
    }

    /// Writes what follows the name in a label: `{n=3 kind="x"}`.
    pub(crate) fn write_label(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = '{';
        for item in self.items().filter(|item| item.role == Role::Ordinary) {
            write!(f, "{}{}=", std::mem::replace(&mut separator, ' '), item.name)?;
            match item.number {
                Some(number) => Given::Number(number).write(f, item.name)?,
                None if item.is_formatted => {
                    Given::Formatted(&format_args!("{}", item.text)).write(f, item.name)?;
                }
                None => Given::Text(&item.text).write(f, item.name)?,
            }
        }
        if separator == ' ' { f.write_char('}') } else { Ok(()) }
    }
}

/// A text that takes only `room` more bytes, and then makes formatting stop.
struct Capped<'a> {
    text: &'a mut String,
    room: usize,
}

impl Capped<'_> {
    /// This runs only because of profiling, so a panic stops here. The text so far stands.
    fn format(&mut self, value: &dyn Debug) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| write!(self, "{value:?}"))) {
            // Dropping the panic's value may panic in turn.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
        }
    }
}

impl Write for Capped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = (0..=self.room.min(text.len())).rev().find_map(|end| text.get(..end));
        let fits = fits.unwrap_or_default();
        or_count(self.text.try_reserve(fits.len())).ok_or(fmt::Error)?;
        self.text.push_str(fits);
        self.room = self.room.saturating_sub(text.len());
        if fits.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
