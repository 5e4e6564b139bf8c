//! The number in NVTX's attributes. Those of the C API hold theirs in the same way.

use rangemark::Payload;
use rangemark_nvtx_abi::{self as abi, Attributes};

pub(crate) fn of(attributes: &Attributes) -> Option<Payload> {
    let (wide, narrow) = (attributes.payload, (attributes.payload >> abi::NARROW_SHIFT) as u32);
    Some(match attributes.payload_type {
        abi::PAYLOAD_U64 => Payload::U64(wide),
        abi::PAYLOAD_I64 => Payload::I64(wide as i64),
        abi::PAYLOAD_F64 => Payload::F64(f64::from_bits(wide)),
        abi::PAYLOAD_U32 => Payload::U32(narrow),
        abi::PAYLOAD_I32 => Payload::I32(narrow as i32),
        abi::PAYLOAD_F32 => Payload::F32(f32::from_bits(narrow)),
        _ => return None,
    })
}
