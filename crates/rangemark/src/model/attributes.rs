//! What an event can have besides its name, its domain and its fields.

use core::fmt;
use core::hash::{Hash, Hasher};

use rangemark_os::once::OnceRef;
use rangemark_os::text::CText;

use super::builtins::Handles;
use super::color::Color;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Attributes {
    pub(crate) category: Option<&'static Category>,
    pub(crate) color: Option<Color>,
    pub(crate) payload: Option<Payload>,
    pub(crate) role: Option<Role>,
    pub(crate) is_stacked: bool,
}

impl Attributes {
    pub(crate) const NONE: Self =
        Self { category: None, color: None, payload: None, role: None, is_stacked: false };
}

/// What an event stands for, if not for the program's own work. A profile goes by this, and never
/// by a name, so a program may call its ranges and domains whatever it likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// A call of the library that connects a job's processes, or a mark that describes one.
    Communication,
    /// A call in which the thread waits for a GPU. No launch counts for it.
    DeviceWait,
    /// A GPU's kernel, or the launch of kernels. Launches and work that have no role are these.
    Kernel,
    /// A copy to, from or within a GPU, or its launch. The work's payload is its bytes.
    Copy,
    /// The filling of a GPU's memory with one value, or its launch. The work's payload is its bytes.
    Set,
    /// A mark at the end of a step, such as a frame. A report takes what lies between two for a step.
    StepEnd,
    /// An async call whose source is not told when it is suspended, so that its busy time is unknown.
    Unwatched,
}

/// A numbered, named group of annotations, which profilers can sort and filter by.
///
/// It is named in the profiler once per domain, on first use. For a name known only at run time,
/// see [`source::category`](crate::source::category).
///
/// ```
/// static IO: rangemark::Category = rangemark::Category::new(7, "io");
///
/// let _range = rangemark::range!(category: IO, "read");
/// ```
pub struct Category {
    id: u32,
    name: &'static str,
    /// The one clean copy of this category, which is what backends get. That copy points to itself.
    pub(crate) interned: OnceRef<Category>,
    /// The name and the handles that backends use. Only the interned copy has them.
    pub(crate) clean_name: CText<'static>,
    pub(crate) handles: Handles,
}

impl Category {
    /// A category, to be kept in a `static`. Choose an `id` above 0, which NVTX reads as none.
    pub const fn new(id: u32, name: &'static str) -> Self {
        let (interned, clean_name) = (OnceRef::new(), CText::constant(c""));
        Self { id, name, interned, clean_name, handles: Handles::new() }
    }

    pub(crate) fn clean(id: u32, name: CText<'static>) -> Self {
        Self { clean_name: name, ..Self::new(id, name.as_str()) }
    }

    /// The number.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The name, which is empty for a category that has only a number.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl PartialEq for Category {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.name) == (other.id, other.name)
    }
}

impl Eq for Category {}

impl Hash for Category {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.id, self.name).hash(state);
    }
}

impl fmt::Debug for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Category").field(&self.id).field(&self.name).finish()
    }
}

/// A number attached to an event, such as a size or an index. It keeps its type, as in NVTX.
///
/// Every primitive number of up to 64 bits converts into it, and so does `bool`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Payload {
    /// From `u64` and `usize`.
    U64(u64),
    /// From `i64` and `isize`.
    I64(i64),
    /// From `f64`.
    F64(f64),
    /// From `u32` and the narrower unsigned integers.
    U32(u32),
    /// From `i32`, the narrower signed integers and `bool`.
    I32(i32),
    /// From `f32`.
    F32(f32),
}

macro_rules! convert {
    ($($variant:ident: $($type:ty),+;)+) => {
        $($(
            impl From<$type> for Payload {
                #[inline]
                fn from(value: $type) -> Self {
                    Self::$variant(value as _)
                }
            }
        )+)+

        impl fmt::Display for Payload {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(value) => value.fmt(f),)+
                }
            }
        }
    };
}

convert! {
    U64: u64, usize;
    I64: i64, isize;
    F64: f64;
    U32: u32, u16, u8;
    I32: i32, i16, i8, bool;
    F32: f32;
}
