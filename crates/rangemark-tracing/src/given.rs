//! A field's value as `tracing` gives it, and the three names that also set an attribute.

use std::fmt::{self, Debug};

use rangemark::source::{self, Annotation};
use rangemark::{Category, Color, Fields, Payload, Value};
use tracing_core::field::{Field, Visit};

#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    /// Or a `bool`.
    Number(Value<'static>),
    Text(&'a str),
    /// From `%`, `?` or a message.
    Formatted(&'a dyn Debug),
}

impl Given<'_> {
    #[inline]
    pub(crate) fn add_to(self, fields: &mut Fields, name: &str) {
        match self {
            Self::Number(number) => fields.add(name, number),
            Self::Text(text) => fields.add(name, text),
            Self::Formatted(value) => fields.add(name, format_args!("{value:?}")),
        }
    }

    /// Writes it for a label, where a text has quotes unless it is a message.
    pub(crate) fn write(self, f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
        match self {
            _ if source::is_secret(name.as_bytes()) => f.write_str(source::HIDDEN),
            Self::Number(Value::F64(number)) => write!(f, "{number:?}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) if name == "message" => f.write_str(text),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Formatted(value) => write!(f, "{value:?}"),
        }
    }
}

/// A visitor that calls `take` with each field and its value.
#[inline(always)]
pub(crate) fn visitor(take: impl FnMut(&Field, Given<'_>)) -> impl Visit {
    Visitor(take)
}

struct Visitor<F>(F);

impl<F: FnMut(&Field, Given<'_>)> Visit for Visitor<F> {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0(field, Given::Number(Value::I64(value)));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0(field, Given::Number(Value::U64(value)));
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        match i64::try_from(value) {
            Ok(small) => self.record_i64(field, small),
            Err(_) => self.record_debug(field, &value),
        }
    }

    fn record_u128(&mut self, field: &Field, value: u128) {
        match u64::try_from(value) {
            Ok(small) => self.record_u64(field, small),
            Err(_) => self.record_debug(field, &value),
        }
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0(field, Given::Number(Value::F64(value)));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0(field, Given::Number(Value::Bool(value)));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0(field, Given::Text(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0(field, Given::Formatted(value));
    }
}

pub(crate) const ATTRIBUTES: [&str; 3] = ["color", "category", "payload"];

/// What a field is for.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    /// It is a field, and may go into the label.
    #[default]
    Ordinary,
    /// It sets the colour or the category. Those may not hold its value, so it is a field too.
    Look,
    /// It is the payload, which every backend that shows fields shows as well.
    Payload,
}

impl Role {
    /// The role at a call site that has attributes.
    pub(crate) fn of(name: &str, value: Given<'_>) -> Self {
        match (name, value) {
            ("color" | "category", Given::Text(_)) => Self::Look,
            ("color" | "category", _) if as_u32(value).is_some() => Self::Look,
            ("payload", Given::Number(_)) => Self::Payload,
            _ => Self::Ordinary,
        }
    }
}

fn as_u32(value: Given<'_>) -> Option<u32> {
    match value {
        Given::Number(Value::I64(number)) => number.try_into().ok(),
        Given::Number(Value::U64(number)) => number.try_into().ok(),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Attributes {
    color: Option<Color>,
    category: Option<&'static Category>,
    pub(crate) payload: Option<Payload>,
}

impl Attributes {
    /// Sets the attribute that this field stands for, if any.
    pub(crate) fn take(&mut self, name: &str, value: Given<'_>) {
        match (name, value, as_u32(value)) {
            ("color", Given::Text(text), _) => self.color = Some(source::color(text)),
            // Nobody means 0xFF0000 to be transparent.
            ("color", _, Some(rgb @ ..=0xFF_FFFF)) => self.color = Some(Color::rgb(rgb)),
            ("color", _, Some(argb)) => self.color = Some(Color::argb(argb)),
            ("category", Given::Text(text), _) => self.category = source::category(None, text),
            ("category", _, Some(id)) => self.category = source::category(Some(id), ""),
            ("payload", Given::Number(number), _) => {
                self.payload = match number {
                    Value::I64(number) => Some(number.into()),
                    Value::U64(number) => Some(number.into()),
                    Value::F64(number) => Some(number.into()),
                    Value::Bool(flag) => Some(flag.into()),
                    _ => None,
                };
            }
            _ => {}
        }
    }

    /// Takes over those that `newer` has.
    pub(crate) fn update(&mut self, newer: Self) {
        self.color = newer.color.or(self.color);
        self.category = newer.category.or(self.category);
        self.payload = newer.payload.or(self.payload);
    }

    #[inline(always)]
    pub(crate) fn apply<'a>(&self, mut annotation: Annotation<'a>) -> Annotation<'a> {
        if let Some(color) = self.color {
            annotation = annotation.color(color);
        }
        if let Some(category) = self.category {
            annotation = annotation.category(category);
        }
        if let Some(payload) = self.payload {
            annotation = annotation.payload(payload);
        }
        annotation
    }
}
