//! What the recorder is given.

use std::ops::Range;
use std::ptr;

use rangemark_format::calls::Handle;
use rangemark_format::{Role, keys};
use rangemark_os::once::OnceWord;

use crate::hash::{fold, quick_hash};

/// A range's begin, a mark, a counter's value, a launch or a GPU's work.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// What it is.
    pub heading: &'a Heading<'a>,
    /// A number, which is also a counter's value.
    pub payload: Option<Value<'static>>,
    /// At most 16, with names and texts of at most 256 bytes.
    pub fields: &'a [Field<'a>],
}

impl<'a> Record<'a> {
    /// A record that has no values.
    #[inline]
    pub fn bare(heading: &'a Heading<'a>) -> Self {
        Self { heading, payload: None, fields: &[] }
    }

    #[inline]
    pub(crate) fn has_values(&self) -> bool {
        self.payload.is_some() || !self.fields.is_empty()
    }

    /// What the totals add up: the field `bytes`, or else the payload.
    #[inline]
    pub(crate) fn amount(&self) -> Option<u64> {
        bytes(self.fields).or_else(|| self.payload?.whole())
    }
}

/// What a record is, apart from its values.
#[derive(Clone, Copy, Debug, Default)]
pub struct About<'a> {
    /// The name.
    pub name: &'a str,
    /// For a name that never changes, in this domain and at this location: a word that the recorder
    /// may keep its number in. The trace then has the text only once.
    pub site: Option<&'static OnceWord>,
    /// `None` for the default domain.
    pub domain: Option<Term>,
    /// Where the annotation is written.
    pub location: Option<Location>,
    /// The category's number, and its name, which may be empty.
    pub category: Option<(u32, Term)>,
    /// As `0xAARRGGBB`.
    pub color: Option<u32>,
    /// What the event stands for, if not for the program's own work.
    pub role: Option<Role>,
}

impl About<'_> {
    /// A hash of what tells records of one name apart: their domain and their role.
    #[inline]
    pub(crate) fn seed(&self) -> u64 {
        // An address leaves its top byte free.
        identity(self.domain.map(|it| it.number)) ^ self.role.map_or(0, |role| (role as u64) << 60)
    }
}

/// An [`About`] with the hashes by which the recorder knows it again. A caller that keeps one for a
/// name that repeats spares the work of making it.
#[derive(Clone, Copy, Debug)]
#[repr(C)] // What every event needs comes first.
pub struct Heading<'a> {
    /// Tells its call path from the others that have the same parent.
    pub(crate) key: u64,
    /// Tells apart the headings of one path that differ in location, category or colour.
    pub(crate) look: u64,
    pub(crate) about: About<'a>,
}

impl<'a> Heading<'a> {
    /// Stands in for one whose texts are too long for a flight recorder's chunk.
    pub(crate) const TOO_LONG: Self = {
        let (site, domain, location, category, color, role) = (None, None, None, None, None, None);
        let about = About { name: "(too long)", site, domain, location, category, color, role };
        Self { key: 0, look: 0, about }
    };

    /// Works the hashes out.
    #[inline(always)] // The caller then builds `about` in place.
    pub fn new(about: About<'a>) -> Self {
        let key = match about.site {
            Some(_) => fold(about.seed(), identity(about.site)),
            None => quick_hash(about.seed(), about.name.as_bytes()),
        };
        let location = identity(about.location.map(|location| location.file.number));
        let category = identity(about.category.map(|(_, name)| name.number));
        let color = about.color.map_or(u64::MAX, u64::from);
        // A path may stand for several names, of which a site's is in its template.
        let source = fold(identity(about.site) ^ about.seed().rotate_left(32), location);
        Self { key, look: fold(source ^ category.rotate_left(32), color), about }
    }

    /// One that has only this name and role.
    pub(crate) fn named(name: &'a str, role: Option<Role>) -> Self {
        Self::new(About { name, role, ..About::default() })
    }
}

/// A text that lasts as long as the process.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// The text.
    pub text: &'static str,
    /// A word that the recorder may keep the text's number in. No other term has the same.
    pub number: &'static OnceWord,
}

/// A place in the source code.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The file.
    pub file: Term,
    /// The module or function.
    pub module: &'static str,
    /// The line, from 1.
    pub line: u32,
}

/// Tells apart the things whose numbers are kept in these words. It is zero for none.
#[inline]
fn identity(word: Option<&'static OnceWord>) -> u64 {
    word.map_or(0, |word| ptr::from_ref(word).addr() as u64)
}

/// A name and a value.
pub type Field<'a> = (&'a str, Value<'a>);

/// The field `bytes`, if it is a whole number and not negative.
#[inline]
pub(crate) fn bytes(fields: &[Field<'_>]) -> Option<u64> {
    fields.iter().find(|field| field.0 == keys::BYTES)?.1.whole()
}

/// A payload, or the value of a field.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the types say it all")]
pub enum Value<'a> {
    I64(i64),
    U64(u64),
    F64(f64),
    Bool(bool),
    Text(&'a str),
}

impl Value<'_> {
    fn whole(self) -> Option<u64> {
        match self {
            Self::U64(value) => Some(value),
            Self::I64(value) => value.try_into().ok(),
            _ => None,
        }
    }
}

/// When and where a GPU did some work.
#[derive(Clone, Debug)]
pub struct Work {
    /// The GPU's index.
    pub device: u32,
    /// The stream, or queue, on that GPU.
    pub stream: u32,
    /// In nanoseconds since boot.
    pub times: Range<u64>,
    /// The id that was given to [`launch`](crate::launch), or zero.
    pub launch: u64,
    /// For a graph's node: the range that was open at its capture, and as that capture began.
    pub captured: [Handle; 2],
}
