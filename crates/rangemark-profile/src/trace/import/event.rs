//! An event of another tool's, in terms that suit every format.

use std::cmp::Reverse;
use std::io::{self, Read, Write};

use prost::Message;

use crate::trace::proto::{Annotation, TrackEvent};

/// As the recorder keeps of a name, of a field's text, and of fields.
const LONGEST_NAME: usize = 4096;
const LONGEST_TEXT: usize = 256;
const MOST_FIELDS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, prost::Enumeration)]
#[repr(i32)]
pub(super) enum Shape {
    /// A range with its duration.
    Whole = 0,
    Begin = 1,
    End = 2,
    /// The two ends of an async call. Those with one `id` nest.
    AsyncBegin = 3,
    AsyncEnd = 4,
    Mark = 5,
    Counter = 6,
    /// A GPU's work, with the `id` of its launch. Its `thread` is its stream.
    Work = 7,
}

/// The domains that imported ranges can have. Their numbers are their interned ids.
#[derive(Clone, Copy, Debug, PartialEq, prost::Enumeration)]
#[repr(i32)]
pub(super) enum Domain {
    Default = 0,
    Cuda = 1,
    Hip = 2,
    /// Its ranges have a stack of their own, since a `with` opens a range in one call and closes it in another.
    Python = 3,
}

impl Domain {
    pub(super) const NAMES: [(Self, &str); 3] =
        [(Self::Cuda, "CUDA"), (Self::Hip, "HIP"), (Self::Python, "Python")];
}

/// Stands for the process of a GPU's work, which is that of its launches.
pub(super) const GPUS: u32 = u32::MAX;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Event {
    /// This and `thread` are indices into the collector's facts.
    #[prost(uint32, tag = "1")]
    pub(super) process: u32,
    #[prost(uint32, tag = "2")]
    pub(super) thread: u32,
    #[prost(sint64, tag = "3")]
    pub(super) time: i64,
    #[prost(uint64, tag = "4")]
    pub(super) duration: u64,
    /// Its place in the file.
    #[prost(uint64, tag = "5")]
    pub(super) order: u64,
    #[prost(enumeration = "Shape", tag = "6")]
    pub(super) shape: i32,
    #[prost(enumeration = "Domain", tag = "7")]
    pub(super) domain: i32,
    #[prost(uint32, tag = "8")]
    pub(super) role: u32,
    #[prost(fixed64, tag = "9")]
    pub(super) id: u64,
    /// The role of the launch that the range makes, which has its `id`, or zero.
    #[prost(uint32, tag = "10")]
    pub(super) launches: u32,
    #[prost(uint32, tag = "11")]
    pub(super) device: u32,
    #[prost(string, tag = "12")]
    pub(super) name: String,
    #[prost(message, repeated, tag = "13")]
    pub(super) fields: Vec<Annotation>,
    #[prost(double, tag = "14")]
    pub(super) value: f64,
}

impl Event {
    pub(super) fn new(shape: Shape, name: &str, time: i64) -> Self {
        Self { shape: shape as i32, name: cut(name, LONGEST_NAME), time, ..Self::default() }
    }

    /// Adds the field `key`, if there is room. `value` has only its value.
    pub(super) fn add_field(&mut self, key: &str, mut value: Annotation) {
        if self.fields.len() < MOST_FIELDS {
            value
                .text
                .iter_mut()
                .for_each(|text| text.truncate(text.floor_char_boundary(LONGEST_TEXT)));
            self.fields.push(Annotation { key: Some(cut(key, LONGEST_TEXT)), ..value });
        }
    }

    /// Of events at one time, begins and ends keep their order, and a longer range comes before those in it.
    pub(super) fn key(&self) -> impl Ord + use<> {
        let length = match self.shape() {
            Shape::Whole | Shape::Work | Shape::Mark | Shape::Counter => self.duration,
            _ => u64::MAX,
        };
        (self.process, self.time, Reverse(length), self.order)
    }

    /// Takes its name and its fields, as an event of this `kind` in our format.
    pub(super) fn take(&mut self, kind: u32) -> TrackEvent {
        let (name, annotations) =
            (Some(std::mem::take(&mut self.name)), std::mem::take(&mut self.fields));
        let domain = u64::try_from(self.domain).ok().filter(|&id| id != 0);
        TrackEvent { kind, name, annotations, domain, ..TrackEvent::default() }
    }
}

pub(super) fn cut(text: &str, length: usize) -> String {
    text[..text.floor_char_boundary(length)].to_owned()
}

impl extsort::Sortable for Event {
    fn encode<W: Write>(&self, out: &mut W) -> io::Result<()> {
        let bytes = self.encode_to_vec();
        out.write_all(&(bytes.len() as u32).to_ne_bytes())?;
        out.write_all(&bytes)
    }

    fn decode<R: Read>(input: &mut R) -> io::Result<Self> {
        let mut length = [0; 4];
        input.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_ne_bytes(length) as usize];
        input.read_exact(&mut bytes)?;
        Ok(Message::decode(&bytes[..])?)
    }
}
