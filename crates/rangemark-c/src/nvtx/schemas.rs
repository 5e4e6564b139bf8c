//! Registering a program's schemas and enums. Nothing that they say is trusted.

use rangemark_nvtx_abi::extension as abi;

use super::DomainHandle;
use super::layout::{Entry, Enum, Kept, MAX_ENTRIES, Role, Shape, Struct, Type, Variant};
use super::registry::{Ids, Store, keep_name};
use crate::text;

/// With these, decoding any payload takes little time and stack.
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES_IN_ALL: usize = 256;
const MAX_VARIANTS: usize = 1024;

static IDS: Ids<Type> = Ids::new();
static TYPES: Store<Type> = Store::new();
static ENTRIES: Store<Entry> = Store::new();
static VARIANTS: Store<Variant> = Store::new();

/// The type with this id, whether NVTX defines it or the program has registered it.
pub(super) fn find(domain: DomainHandle, id: u64) -> Type {
    match Type::predefined(id) {
        Type::Unknown => IDS.get(domain, id).map_or(Type::Unknown, |&kind| kind),
        kind => kind,
    }
}

/// Gives the schema's id, or `None` if it is damaged, too large or a union.
///
/// # Safety
///
/// `schema` must be null, or have the members that its mask names, with that many entries.
pub(super) unsafe fn register(domain: DomainHandle, schema: *const abi::Schema) -> Option<u64> {
    // SAFETY: the caller vouches for it. Early versions lack the last member, which is not read.
    let schema = unsafe { read_without_last(schema) }?;
    let if_set = |bit, value| if schema.mask & bit == 0 { 0 } else { value };
    let is_static = schema.kind == abi::Schema::STATIC;
    if schema.mask & abi::Schema::REQUIRED != abi::Schema::REQUIRED
        || !(is_static || schema.kind == abi::Schema::DYNAMIC)
    {
        return None;
    }
    let mut first = None;
    // SAFETY: the caller vouches for the entries.
    let entries = unsafe { array(schema.entries, schema.entry_count, MAX_ENTRIES) }?;
    for (index, given) in entries.iter().enumerate().rev() {
        // SAFETY: a name is null or a C string.
        let name = keep_name(unsafe { text::optional(given.name) })?;
        let (kind, shape) = kind_and_shape(domain, given, is_static);
        let offset = (given.offset != 0 || index == 0).then_some(given.offset as usize);
        let entry = Entry { name, kind, shape, role: role(given), offset, next: first };
        let hash = name.address() ^ first.map_or(0, Kept::address).rotate_left(16) ^ given.kind;
        first = Some(ENTRIES.keep(hash, entry)?);
    }
    let stated_size = if_set(abi::Schema::HAS_STATIC_SIZE, schema.static_size as u64) as usize;
    let pack = if_set(abi::Schema::HAS_PACK_ALIGN, schema.pack_align as u64) as usize;
    let whole = measure(first, is_static.then_some(stated_size), pack)?;
    let kind = TYPES.keep(first?.address(), Type::Struct(whole))?;
    IDS.add(domain, if_set(abi::Schema::HAS_ID, schema.id), kind)
}

fn kind_and_shape(domain: DomainHandle, given: &abi::Entry, is_static: bool) -> (Type, Shape) {
    let (mut kind, length) = (find(domain, given.kind), given.length as usize);
    let array = given.flags & abi::Entry::ARRAY;
    if array != 0 && Type::is_character(given.kind) {
        kind = kind.size().map_or(kind, Type::Text);
    }
    let is_text = matches!(kind, Type::Text(_));
    let has_length = array == abi::Entry::FIXED_SIZE || (array == 0 && is_text && length != 0);
    let shape = match (given.flags & abi::Entry::INDIRECT, array) {
        (abi::Entry::POINTER, abi::Entry::COUNTED_BY_ENTRY | abi::Entry::COUNTED_BY_PAYLOAD) => {
            return (Type::Opaque(1), Shape::Pointer(None));
        }
        (abi::Entry::POINTER, _) => Shape::Pointer(has_length.then_some(length)),
        (0, _) if has_length => Shape::Array(length),
        (0, 0) if is_text => Shape::Pointer(None),
        (0, 0) => Shape::One,
        (0, abi::Entry::ZERO_TERMINATED) if !is_static => Shape::UpToZero,
        (0, abi::Entry::COUNTED_BY_ENTRY) if !is_static => Shape::CountedBy(length),
        (0, abi::Entry::COUNTED_BY_PAYLOAD) if !is_static => Shape::Rest,
        _ => return (Type::Unknown, Shape::One),
    };
    (kind, shape)
}

fn role(given: &abi::Entry) -> Role {
    match given.kind {
        _ if given.flags & abi::Entry::MESSAGE != 0 => Role::Message,
        Type::COLOR => Role::Color,
        Type::CATEGORY => Role::Category,
        _ if given.flags & abi::Entry::HIDDEN != 0 => Role::Hidden,
        _ if given.flags & abi::Entry::TIMESTAMP != 0 => Role::Timestamp,
        _ => Role::Data,
    }
}

/// Lays the entries out as C would. A static schema has a `stated_size`, which may be zero.
fn measure(first: Option<Kept<Entry>>, stated_size: Option<usize>, pack: usize) -> Option<Struct> {
    let pack =
        if pack == 0 { usize::MAX } else { Some(pack).filter(|pack| pack.is_power_of_two())? };
    let mut whole = Struct {
        first,
        size: None,
        least_size: 0,
        align: 1,
        depth: 1,
        entry_count: 0,
        has_attributes: false,
    };
    let mut end = Some(0);
    for entry in whole.entries() {
        end = entry
            .start(end, pack)
            .zip(entry.size())
            .map(|(start, size)| start.saturating_add(size));
        whole.least_size = whole.least_size.max(end.unwrap_or(0));
        whole.align = whole.align.max(entry.align().min(pack));
        whole.entry_count += 1;
        whole.has_attributes |= matches!(entry.role, Role::Message | Role::Color | Role::Category);
        if let Type::Struct(inner) = entry.kind {
            whole.depth = whole.depth.max(inner.depth + 1);
            whole.entry_count += inner.entry_count;
            whole.has_attributes |= inner.has_attributes;
        }
    }
    whole.size = match stated_size {
        None => None,
        Some(0) => end
            .and(whole.least_size.checked_next_multiple_of(whole.align))
            .filter(|&size| size != 0),
        Some(size) => Some(Some(size).filter(|&size| size >= whole.least_size)?),
    };
    let fits = whole.depth <= MAX_DEPTH && whole.entry_count <= MAX_ENTRIES_IN_ALL;
    (fits && whole.size.unwrap_or(whole.least_size) <= i32::MAX as usize).then_some(whole)
}

/// Gives the enum's id, or `None` if it is damaged or too large.
///
/// # Safety
///
/// `given` must be null, or have the members that its mask names, with that many variants.
pub(super) unsafe fn register_enum(domain: DomainHandle, given: *const abi::Enum) -> Option<u64> {
    // SAFETY: the caller vouches for it. Early versions lack the last member, which is not read.
    let given = unsafe { read_without_last(given) }?;
    if given.mask & abi::Enum::REQUIRED != abi::Enum::REQUIRED
        || ![1, 2, 4, 8].contains(&given.size)
    {
        return None;
    }
    let mut first = None;
    // SAFETY: the caller vouches for the variants.
    for variant in unsafe { array(given.variants, given.variant_count, MAX_VARIANTS) }?.iter().rev()
    {
        // SAFETY: a name is null or a C string.
        let name = keep_name(unsafe { text::optional(variant.name) })?;
        // A negative value is given with all 64 bits, and read with only the enum's own.
        let value = variant.value & u64::MAX >> (64 - 8 * given.size);
        let hash = name.address() ^ first.map_or(0, Kept::address).rotate_left(16);
        first = Some(
            VARIANTS
                .keep(hash, Variant { name, value, is_flag: variant.is_flag != 0, next: first })?,
        );
    }
    let kind = TYPES.keep(first?.address(), Type::Enum(Enum { size: given.size, first }))?;
    IDS.add(domain, if given.mask & abi::Enum::HAS_ID == 0 { 0 } else { given.id }, kind)
}

/// Copies a struct but for its last member, a pointer, which becomes null.
///
/// # Safety
///
/// `from` must be null or have all the other members, and any bytes must be a valid `T`.
unsafe fn read_without_last<T>(from: *const T) -> Option<T> {
    // SAFETY: any bytes are valid.
    let empty = unsafe { std::mem::zeroed() };
    let size = size_of::<T>() - size_of::<usize>();
    // SAFETY: that much is there.
    (!from.is_null()).then(|| unsafe { crate::attributes::read_sized(from, size, empty) })
}

/// Gives `None` for a null or misaligned pointer, and for more than `most` elements.
///
/// # Safety
///
/// Otherwise there must be `count` elements, which last for `'a`.
pub(super) unsafe fn array<'a, T>(start: *const T, count: usize, most: usize) -> Option<&'a [T]> {
    let is_sound = !start.is_null() && start.is_aligned() && count <= most;
    // SAFETY: the caller vouches for it.
    is_sound.then(|| unsafe { std::slice::from_raw_parts(start, count) })
}
