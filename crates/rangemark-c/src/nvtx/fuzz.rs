//! Seeded tests of the decoder, with schemas that are sound and with any at all.

use std::ffi::CString;
use std::ptr;

use fastrand::Rng;
use rangemark_nvtx_abi::extension as abi;

use super::decode::decode;
use super::schemas::{find, register, register_enum};

/// Each test has a domain, so that their ids do not meet.
fn add(
    domain: usize,
    entries: &[abi::Entry],
    change: impl FnOnce(&mut abi::Schema),
) -> Option<u64> {
    let mut schema = abi::Schema {
        mask: abi::Schema::REQUIRED,
        name: ptr::null(),
        kind: abi::Schema::STATIC,
        flags: 0,
        entries: entries.as_ptr(),
        entry_count: entries.len(),
        static_size: 0,
        pack_align: 0,
        id: 0,
        extension: ptr::null(),
    };
    change(&mut schema);
    // SAFETY: no test changes where the entries are, or how many.
    unsafe { register(domain, &schema) }
}

fn entry(kind: u64, name: &CString) -> abi::Entry {
    // SAFETY: it holds only numbers and raw pointers.
    abi::Entry { kind, name: name.as_ptr(), ..unsafe { std::mem::zeroed() } }
}

/// The values as `NAME=VALUE`, and whether that is all of them.
fn decoded(domain: usize, id: u64, bytes: &[u8]) -> (Vec<String>, bool) {
    let mut values = Vec::new();
    let mut visit =
        |name: &str, _, value: rangemark::Value<'_>| values.push(format!("{name}={value}"));
    let is_whole = decode(find(domain, id), bytes, &mut visit);
    (values, is_whole)
}

/// A number of some type: the type's id, and the number as bytes and as text.
fn number(rng: &mut Rng) -> (u64, Vec<u8>, String) {
    macro_rules! one_of {
        ($($id:literal => $value:expr),+) => {
            rng.clone().choice([$({
                let value = $value;
                ($id, value.to_ne_bytes().to_vec(), value.to_string())
            }),+]).unwrap()
        };
    }
    one_of!(
        11 => rng.i8(..), 12 => rng.u8(..), 3 => rng.i16(..), 14 => rng.u16(..), 5 => rng.i32(..),
        16 => rng.u32(..), 17 => rng.i64(..), 22 => rng.usize(..), 20 => rng.f64(),
        19 => f32::from(rng.i8(..)) / 4.0
    )
}

#[test]
fn what_is_laid_out_as_in_c_comes_back() {
    let names: Vec<_> = (0..8).map(|index| CString::new(format!("f{index}")).unwrap()).collect();
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let (pack, is_dynamic) = (rng.choice([0, 0, 1, 2, 4]).unwrap(), rng.bool());
        let (mut entries, mut bytes, mut expected) = (Vec::new(), Vec::new(), Vec::new());
        for name in &names[..rng.usize(1..=names.len())] {
            let (kind, mut value, mut shown) = number(rng);
            let (mut entry, mut align) = (entry(kind, name), value.len());
            match rng.u8(..6) {
                0 => {
                    (entry.flags, entry.length) = (abi::Entry::FIXED_SIZE, 2);
                    (value, shown) = (value.repeat(2), format!("[{shown}, {shown}]"));
                }
                1 if is_dynamic => {
                    (entry.flags, entry.kind) =
                        (abi::Entry::ZERO_TERMINATED, abi::TYPE_UTF8.into());
                    (value, align) = ([shown.as_bytes(), &[0]].concat(), 1);
                }
                _ => {}
            }
            let align = if pack == 0 { align } else { align.min(pack) };
            let mut start = bytes.len().next_multiple_of(align);
            if rng.u8(..4) == 0 {
                start += rng.usize(..9);
                entry.offset = start as u64;
            }
            bytes.resize_with(start, || rng.u8(..));
            bytes.extend(value);
            entries.push(entry);
            expected.push(format!("{}={shown}", name.to_str().unwrap()));
        }
        let id = add(1, &entries, |schema| {
            schema.mask |= abi::Schema::HAS_PACK_ALIGN;
            schema.pack_align = pack;
            schema.kind = if is_dynamic { abi::Schema::DYNAMIC } else { abi::Schema::STATIC };
        });
        assert_eq!(decoded(1, id.unwrap(), &bytes), (expected.clone(), true), "seed {seed}");
        // A payload that is cut off gives no wrong value, and says that it is not whole.
        let (values, is_whole) = decoded(1, id.unwrap(), &bytes[..rng.usize(..bytes.len())]);
        assert!(!is_whole && expected.starts_with(&values), "seed {seed}: {values:?}");
    }
}

/// Mostly a small number, and else one that makes sums and products overflow.
fn hostile(rng: &mut Rng) -> u64 {
    match rng.u8(..20) {
        0 => rng.u64(..),
        1 => u64::MAX - rng.u64(..16),
        2 => 1 << rng.u32(..64),
        3..10 => rng.u64(..20),
        _ => 0,
    }
}

#[test]
fn no_schema_and_no_payload_does_harm() {
    let names = [&b""[..], b"a", b"\xff", &[b'x'; 5000]].map(|name| CString::new(name).unwrap());
    let (mut ids, mut counts) = (vec![], [0; 3]);
    for seed in 0..6000 {
        let rng = &mut Rng::with_seed(seed);
        let variants = [(); 3].map(|()| abi::Variant {
            name: names[rng.usize(..3)].as_ptr(),
            value: hostile(rng),
            is_flag: rng.i8(..2),
        });
        let enumeration = abi::Enum {
            mask: abi::Enum::REQUIRED,
            name: ptr::null(),
            variants: variants.as_ptr(),
            variant_count: rng.usize(..=3),
            size: hostile(rng) as usize,
            id: 0,
            extension: ptr::null(),
        };
        // SAFETY: there are that many variants.
        ids.extend(unsafe { register_enum(2, &enumeration) });

        let count = if rng.u8(..50) == 0 { rng.usize(..100) } else { rng.usize(..6) };
        let entries: Vec<_> = (0..count)
            .map(|_| {
                let kind = match rng.u8(..5) {
                    0 if !ids.is_empty() => ids[rng.usize(ids.len().saturating_sub(8)..ids.len())],
                    1 => rng.u64(..110),
                    2 => rng.u64(75..=80),
                    _ => rng.u64(..28),
                };
                let flags = [0, 0, 0, rng.u64(..8) << 4, rng.u64(..1 << 13)][rng.usize(..5)];
                let name = &names[if rng.u8(..100) == 0 { 3 } else { rng.usize(..3) }];
                abi::Entry {
                    flags,
                    length: hostile(rng),
                    offset: hostile(rng),
                    ..entry(kind, name)
                }
            })
            .collect();
        let id = add(2, &entries, |schema| {
            schema.mask |= rng.u64(..) & rng.u64(..);
            schema.kind = if rng.u8(..20) == 0 { hostile(rng) } else { rng.u64(1..=2) };
            (schema.static_size, schema.pack_align) =
                (hostile(rng) as usize, hostile(rng) as usize);
            schema.id = [0, hostile(rng), (1 << 24) + rng.u64(..4)][rng.usize(..3)];
        });
        ids.extend(id);
        for _ in 0..4 {
            let most = [1, 4, u8::MAX][rng.usize(..3)];
            let bytes: Vec<_> = (0..rng.usize(..200)).map(|_| rng.u8(..=most)).collect();
            let (values, is_whole) = decoded(2, id.unwrap_or(rng.u64(..110)), &bytes);
            assert!(values.len() <= 256, "seed {seed}");
            counts[id.map_or(0, |_| 1 + usize::from(is_whole))] += 1;
        }
    }
    // Otherwise the inputs would not reach far into the decoder.
    assert!(counts.iter().all(|&count| count > 1000), "refused, in part and whole: {counts:?}");
}
