//! Names and numbers, made fit for a terminal.

use std::borrow::Cow;

pub(crate) use rangemark_profile::text::{
    bytes, count, counted, difference, duration, number, place, quoted_name, short_name,
};

/// Whether a terminal, or a viewer of XML, would act on `c` instead of showing it.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` with its unprintable characters spelled out, as in `\n` and `\u{1b}`.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// `text` made printable, and cut to about this many characters.
pub(crate) fn clipped(text: &str, room: usize) -> String {
    match text.char_indices().nth(room) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// `12.5%`
pub(crate) fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 / whole.max(1) as f64 * 100.0)
}

/// `name [domain]`, or only the name in the default domain.
pub(crate) fn with_domain(name: &str, domain: &str) -> String {
    if domain.is_empty() { name.to_owned() } else { format!("{name} [{domain}]") }
}

/// `word` as a shell reads it back.
pub(crate) fn quoted(word: &str) -> String {
    crate::os::quoted(&printable(word))
}
