//! Between UTF-8 and UTF-16, without allocating.

use std::ffi::CStr;
use std::io;

use crate::text;

/// The room for a path or a variable, in UTF-16 units.
pub(super) const ROOM: usize = 2048;

/// Encodes as much of `text` as fits before a final NUL, and gives that part.
pub(super) fn encode<'a>(text: &[u8], buffer: &'a mut [u16]) -> &'a [u16] {
    let (units, room) = (text::characters(text).flat_map(units_of), buffer.len() - 1);
    let len = buffer[..room].iter_mut().zip(units).map(|(place, unit)| *place = unit).count();
    buffer[len] = 0;
    &buffer[..len]
}

fn units_of(character: char) -> impl Iterator<Item = u16> {
    let mut units = [0; 2];
    let len = character.encode_utf16(&mut units).len();
    units.into_iter().take(len)
}

/// Calls `call` with `path` as a wide C string.
pub(super) fn with_path<T>(path: &CStr, call: impl FnOnce(*const u16) -> T) -> io::Result<T> {
    const NAME_IS_TOO_LONG: i32 = 206;
    let mut buffer = [0; ROOM];
    match encode(path.to_bytes(), &mut buffer) {
        path if path.len() + 1 < ROOM => Ok(call(path.as_ptr())),
        _ => Err(io::Error::from_raw_os_error(NAME_IS_TOO_LONG)),
    }
}

/// Decodes the characters of `text` that fit before a final NUL, and gives those.
pub(super) fn decode<'a>(text: &[u16], buffer: &'a mut [u8]) -> &'a CStr {
    let mut len = 0;
    for character in char::decode_utf16(text.iter().copied()) {
        let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        if len + character.len_utf8() >= buffer.len() {
            break;
        }
        len += character.encode_utf8(&mut buffer[len..]).len();
    }
    buffer[len] = 0;
    CStr::from_bytes_until_nul(buffer).unwrap_or_default()
}

/// Has `fill` write text, given a place and its room, and decodes it. `fill` gives the length, as
/// Windows does: if that is not less than the room, the text did not fit and the result is empty.
pub(super) fn fetch(buffer: &mut [u8], fill: impl FnOnce(*mut u16, u32) -> u32) -> &CStr {
    let mut text = [0; ROOM];
    let len = fill(text.as_mut_ptr(), ROOM as u32) as usize;
    decode(if len < ROOM { &text[..len] } else { &[] }, buffer)
}

/// Shows `error`, which its own `Display` would allocate for.
pub fn explain(error: &io::Error) -> impl std::fmt::Display {
    const SYSTEM_MESSAGE_ON_ONE_LINE: u32 = 0x12FF;
    crate::text::from_fn(|f| {
        let Some(code) = error.raw_os_error() else { return write!(f, "{}", error.kind()) };
        let mut buffer = [0; 256];
        // SAFETY: the place has that room, and the flags ask for no source and no arguments.
        let text = fetch(&mut buffer, |place, room| unsafe {
            let flags = SYSTEM_MESSAGE_ON_ONE_LINE;
            super::api::FormatMessageW(
                flags,
                std::ptr::null(),
                code as u32,
                0,
                place,
                room,
                std::ptr::null(),
            )
        });
        let text = text.to_str().unwrap_or_default().trim_end_matches([' ', '.']);
        write!(f, "{text} (error {code})")
    })
}
