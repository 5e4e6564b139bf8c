//! The value of a field.

use super::proto::Annotation;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u64)] // A wide tag has values copied in whole words. Odd pieces stall the processor.
pub(crate) enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Flag(bool),
    Text(&'a str),
}

impl<'a> Value<'a> {
    pub(crate) fn of(annotation: &'a Annotation) -> Option<Self> {
        (annotation.unsigned.map(Self::Unsigned))
            .or(annotation.signed.map(Self::Signed))
            .or(annotation.float.map(Self::Float))
            .or(annotation.flag.map(Self::Flag))
            .or(annotation.text.as_deref().map(Self::Text))
    }

    /// The value, if it is a whole number and not negative.
    #[inline]
    pub(crate) fn whole(self) -> Option<u64> {
        match self {
            Self::Unsigned(value) => Some(value),
            Self::Signed(value) => value.try_into().ok(),
            _ => None,
        }
    }
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsigned(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Flag(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

impl From<Value<'_>> for serde_json::Value {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Unsigned(value) => value.into(),
            Value::Signed(value) => value.into(),
            Value::Float(value) if value.is_finite() => value.into(),
            // JSON has no number for these.
            Value::Float(value) => value.to_string().into(),
            Value::Flag(value) => value.into(),
            Value::Text(value) => value.into(),
        }
    }
}
