//! How a span or an event appears: its name, and the attributes read from its fields.

use std::fmt::{self, Debug, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rangemark::source::{self, Annotation, Site};
use rangemark::{Category, Color, Domain, Payload};
use tracing_core::field::{Field, Visit};

/// The fields that are attributes when their value has a fitting type.
pub(crate) const ATTRIBUTES: [&str; 3] = ["color", "category", "payload"];

#[derive(Clone, Copy, Default)]
pub(crate) struct Attributes {
    color: Option<Color>,
    category: Option<&'static Category>,
    payload: Option<Payload>,
}

impl Attributes {
    pub(crate) fn take(&mut self, value: Value<'_>) {
        match value {
            Value::ColorName(name) => self.color = Some(source::color(name)),
            Value::Color(color) => self.color = Some(color),
            Value::Category(id, name) => self.category = source::category(id, name),
            Value::Payload(payload) => self.payload = Some(payload),
            Value::Other(..) => {}
        }
    }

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

/// A field's value, sorted by what it is for.
pub(crate) enum Value<'a> {
    ColorName(&'a str),
    Color(Color),
    Category(Option<u32>, &'a str),
    Payload(Payload),
    Other(&'static str, &'a dyn Debug),
}

/// A visitor that passes on each field as a [`Value`].
pub(crate) struct Fields<F>(F);

impl<F: FnMut(Value<'_>)> Fields<F> {
    pub(crate) fn new(take: F) -> Self {
        Self(take)
    }

    fn integer(&mut self, field: &Field, value: impl Into<Payload> + TryInto<u32> + Debug + Copy) {
        match (field.name(), value.try_into()) {
            // Nobody means 0xFF0000 to be transparent.
            ("color", Ok(rgb @ ..=0xFF_FFFF)) => self.0(Value::Color(Color::rgb(rgb))),
            ("color", Ok(argb)) => self.0(Value::Color(Color::argb(argb))),
            ("category", Ok(id)) => self.0(Value::Category(Some(id), "")),
            _ => self.number(field, value),
        }
    }

    fn number(&mut self, field: &Field, value: impl Into<Payload> + Debug) {
        match field.name() {
            "payload" => self.0(Value::Payload(value.into())),
            _ => self.record_debug(field, &value),
        }
    }
}

impl<F: FnMut(Value<'_>)> Visit for Fields<F> {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.integer(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.integer(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.number(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.number(field, value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "color" => self.0(Value::ColorName(value)),
            "category" => self.0(Value::Category(None, value)),
            "message" => self.record_debug(field, &format_args!("{value}")),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // Records from the `log` crate carry their origin in these.
        if !field.name().starts_with("log.") {
            self.0(Value::Other(field.name(), value));
        }
    }
}

/// What a span's entry is called.
#[derive(Clone)]
pub(crate) enum Label {
    /// Known from the call site alone, as for most spans.
    Plain(&'static Site),
    Rich(Arc<Rich>),
}

impl Label {
    #[inline]
    pub(crate) fn open(&self) -> rangemark::Range {
        match self {
            Self::Plain(site) => Annotation::at(site).range(),
            Self::Rich(rich) => rich.with_annotation(|annotation| annotation.range()),
        }
    }
}

/// The label of a span whose fields matter.
#[derive(Clone)]
pub(crate) struct Rich {
    pub(crate) name: &'static str,
    pub(crate) site: Option<&'static Site>,
    pub(crate) domain: &'static Domain,
    pub(crate) attributes: Attributes,
    pub(crate) fields: Vec<(&'static str, String)>,
}

impl Rich {
    /// Takes in the fields that `record` visits. Later values replace earlier ones.
    pub(crate) fn record(&mut self, with_fields: bool, record: impl FnOnce(&mut dyn Visit)) {
        record(&mut Fields::new(|value| match value {
            Value::Other(name, value) if with_fields => {
                let text = to_text(value);
                match self.fields.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, old)) => *old = text,
                    None => self.fields.push((name, text)),
                }
            }
            _ => self.attributes.take(value),
        }));
    }

    pub(crate) fn with_annotation<T>(&self, send: impl FnOnce(Annotation<'_>) -> T) -> T {
        let name = format_args!("{self}");
        let annotation = match self.site {
            Some(site) if self.fields.is_empty() => Annotation::at(site),
            _ => Annotation::format(name).domain(self.domain),
        };
        send(self.attributes.apply(annotation))
    }
}

/// This runs only because of profiling, so a panic stops here, and so does text that would be cut.
fn to_text(value: &dyn Debug) -> String {
    struct Capped(String);
    impl Write for Capped {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = &text[..text.floor_char_boundary(4096 - self.0.len())];
            self.0.push_str(fits);
            if fits.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut text = Capped(String::new());
    let _ = catch_unwind(AssertUnwindSafe(|| write!(text, "{value:?}")));
    text.0
}

impl fmt::Display for Rich {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        for (index, (name, value)) in self.fields.iter().enumerate() {
            write!(f, "{}{name}={value}", if index == 0 { '{' } else { ' ' })?;
        }
        if self.fields.is_empty() { Ok(()) } else { f.write_char('}') }
    }
}

/// An event's message, then perhaps its other fields.
pub(crate) fn message(event: &tracing_core::Event<'_>, with_fields: bool) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let metadata = event.metadata();
        let mut result = match (metadata.fields().field("message"), metadata.line()) {
            (Some(_), _) => Ok(()),
            // The name that `tracing` makes up holds the whole path of the file.
            (None, Some(line)) if metadata.name().starts_with("event ") => {
                write!(f, "{}:{line}", metadata.target())
            }
            (None, _) => f.write_str(metadata.name()),
        };
        event.record(&mut Fields::new(|value| {
            if let Value::Other("message", text) = value {
                result = result.and_then(|()| write!(f, "{text:?}"));
            }
        }));
        if with_fields {
            event.record(&mut Fields::new(|value| match value {
                Value::Other(name, value) if name != "message" => {
                    result = result.and_then(|()| write!(f, " {name}={value:?}"));
                }
                _ => {}
            }));
        }
        result
    })
}
