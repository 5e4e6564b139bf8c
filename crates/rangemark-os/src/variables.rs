//! The syntax that rangemark's environment variables share.

use std::ffi::CStr;

use crate::{environment, memory, stderr, text};

/// A variable's text, [unwrapped](unwrap). It is empty if the variable is not set.
pub fn text(name: &CStr) -> &'static str {
    let value = environment::variable(name).map_or(&b""[..], |value| unwrap(value.to_bytes()));
    let repaired = || memory::keep_formatted(format_args!("{}", text::lossy(value)));
    std::str::from_utf8(value).ok().or_else(repaired).unwrap_or_default().trim()
}

/// A value without the spaces, carriage return and quotes that a file of variables can leave on it.
pub fn unwrap(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner.trim_ascii(),
        trimmed => trimmed,
    }
}

/// A variable that is on or off. Other text gets a warning, and then `default` applies.
pub fn switch(name: &CStr, default: bool) -> bool {
    let text = text(name);
    parse_switch(text).unwrap_or_else(|| {
        if !text.is_empty() {
            let name = name.to_str().unwrap_or_default();
            stderr::warn(format_args!("{name}={text:?} is not understood. Use 1 or 0"));
        }
        default
    })
}

/// Whether `text` means on or off, or `None` if it means neither.
pub fn parse_switch(text: &str) -> Option<bool> {
    let is_on = is_any(text, &["1", "true", "yes", "on"]);
    (is_on || is_any(text, &["0", "false", "no", "off"])).then_some(is_on)
}

/// Whether `word` is one of `words`, in any letter case.
pub fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// The items of a comma-separated list.
pub fn items(list: &str) -> impl Iterator<Item = &str> + Clone {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
