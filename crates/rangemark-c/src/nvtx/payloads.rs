//! The structured payloads of an event, as its fields and attributes.

use std::ffi::CStr;

use rangemark::source::Misuse;
use rangemark::{Value, source};
use rangemark_nvtx_abi::extension::{Data, PAYLOAD_STRUCTURED};
use rangemark_nvtx_abi::{self as abi, Attributes};
use rangemark_os::text::Text;

use super::decode::{Visit, decode};
use super::layout::{Role, Type};
use super::{DomainHandle, schemas};

/// A count beyond this is taken for damage.
const MAX_PAYLOADS: usize = 256;

/// The ids of plain bytes, which have no values to show.
const BLOBS: [u64; 2] = [1022, 1023];

#[derive(Clone, Copy)]
pub(super) struct Payloads<'a> {
    domain: DomainHandle,
    /// None if the array is damaged.
    all: Option<&'a [Data]>,
}

impl<'a> Payloads<'a> {
    /// # Safety
    ///
    /// `start` must be null, or lead to `count` payloads that are as large as they say, for `'a`.
    pub(super) unsafe fn new(domain: DomainHandle, start: *const Data, count: usize) -> Self {
        // SAFETY: the caller vouches for it.
        let all = unsafe { schemas::array(start, count, MAX_PAYLOADS) };
        Self { domain, all: if count == 0 { Some(&[]) } else { all } }
    }

    /// # Safety
    ///
    /// As for [`new`](Self::new), of the payloads that `event` points to.
    pub(super) unsafe fn of(domain: DomainHandle, event: &Attributes) -> Option<Self> {
        let (start, count) = (event.payload as usize as *const Data, event.reserved as usize);
        // SAFETY: the caller vouches for it.
        (event.payload_type == PAYLOAD_STRUCTURED)
            .then(|| unsafe { Self::new(domain, start, count) })
    }

    /// Gives `event` the name, colour and category that the payloads have. A name goes into `name`.
    pub(super) fn set_attributes(self, event: &mut Attributes, name: &mut Text) {
        let has_attributes = |kind| matches!(kind, Type::Struct(whole) if whole.has_attributes);
        let mut text = None;
        self.each(has_attributes, &mut |_, role, value| match (role, value) {
            (Role::Message, Value::Text(message)) => {
                text = Some(name.clean(message.as_bytes()).as_ptr());
            }
            (Role::Color, Value::U64(color)) => {
                (event.color_type, event.color) = (abi::COLOR_ARGB, color as u32);
            }
            (Role::Category, Value::U64(category)) => event.category = category as u32,
            _ => {}
        });
        if let Some(text) = text {
            (event.message_type, event.message) = (abi::MESSAGE_NARROW, text.cast());
        }
    }

    /// Gives `add` the fields of an event that opens a range, or of a mark.
    pub(super) fn fields(self, mut add: impl FnMut(&str, Value<'_>)) {
        self.each_or_report(&mut |name, role, value| {
            if matches!(role, Role::Data | Role::Timestamp) {
                add(name, value);
            }
        });
    }

    /// The same for a close. A range's attributes have been sent by then, so new ones are fields too.
    pub(super) fn late_fields(self, mut add: impl FnMut(&str, Value<'_>)) {
        if source::shows_fields() {
            self.each_or_report(&mut |name, _, value| add(name, value));
        }
    }

    fn each_or_report(self, visit: Visit<'_>) {
        if !self.each(|_| true, visit) {
            let domain = super::names::domain(self.domain).name();
            source::report(
                Misuse::BadPayload,
                format_args!(
                    "in the domain \"{domain}\", a schema is unknown, damaged, too large or not supported, so fields are left out"
                ),
            );
        }
    }

    /// Decodes the payloads whose type `is_wanted`, and says whether all of those could be read.
    fn each(self, is_wanted: impl Fn(Type) -> bool, visit: Visit<'_>) -> bool {
        let mut is_whole = self.all.is_some();
        for data in self.all.unwrap_or_default() {
            let kind = schemas::find(self.domain, data.schema);
            if data.size != 0 && !BLOBS.contains(&data.schema) && is_wanted(kind) {
                // SAFETY: `new` has the caller's word.
                is_whole &= unsafe { bytes(kind, data.bytes, data.size) }
                    .is_some_and(|bytes| decode(kind, bytes, visit));
            }
        }
        is_whole
    }
}

/// The bytes of a payload of this type.
///
/// # Safety
///
/// `start` must be null, or have `size` bytes. The largest size means that the type tells how many.
pub(super) unsafe fn bytes<'a>(kind: Type, start: *const u8, size: usize) -> Option<&'a [u8]> {
    let size = match (size, kind) {
        _ if start.is_null() => return None,
        // SAFETY: with this size, a text ends in a NUL.
        (usize::MAX, Type::Text(1)) => unsafe { CStr::from_ptr(start.cast()) }.count_bytes(),
        (usize::MAX, _) => return None,
        _ => size,
    };
    // SAFETY: the caller vouches for it.
    unsafe { schemas::array(start, size, isize::MAX as usize) }
}
