//! The recorder's variables.

use std::sync::OnceLock;

use rangemark_format::Keep;
use rangemark_os::variables;
use rangemark_os::{environment, files, stderr};

use crate::path_buffer::PathBuffer;

const DEFAULT_LIMIT: u64 = 2 << 30;
/// Less could not hold a header and an event.
const LEAST_LIMIT: u64 = 4000;

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// What the environment asks of the recorder.
pub struct Settings {
    /// Absolute, since the program may change its directory.
    directory: &'static PathBuffer,
    pub(crate) limit: u64,
    pub(crate) keep: Keep,
    /// Whether it takes events only while a capture window is open.
    pub is_on_standby: bool,
    pub(crate) on_no_memory: fn(),
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("keep", &self.keep).finish_non_exhaustive()
    }
}

impl Settings {
    /// Reads the variables. If the recorder is to stay off, it says why.
    pub(crate) fn read(on_no_memory: fn()) -> Result<&'static Self, &'static str> {
        const UNSET: &str =
            "RANGEMARK_TRACE is not set; set it to a directory, or use `rangemark run`";
        let given = environment::path_variable(c"RANGEMARK_TRACE").ok_or(UNSET)?;
        let given = variables::unwrap(given.to_bytes());
        if given.is_empty() {
            return Err(UNSET);
        } else if std::str::from_utf8(given).ok().and_then(variables::parse_switch) == Some(false) {
            return Err("RANGEMARK_TRACE is off");
        }
        let directory = PathBuffer::new().ok_or("no memory is left")?;
        match (given, environment::path_variable(files::HOME)) {
            ([b'~', rest @ ..], Some(home)) if rest.is_empty() || files::root_len(rest) == 1 => {
                directory.push(home.to_bytes());
                directory.push(rest);
            }
            _ if files::root_len(given) > 0 => directory.push(given),
            _ => {
                directory.push_current_directory();
                directory.push(given);
            }
        }

        let is_on_standby = variables::switch(c"RANGEMARK_STANDBY", false);
        let (limit, keep) = (read_limit(), read_keep(is_on_standby));
        Ok(SETTINGS.get_or_init(|| Self { directory, limit, keep, is_on_standby, on_no_memory }))
    }

    #[cfg(test)]
    pub(crate) fn in_directory(directory: &'static PathBuffer) -> Self {
        Self {
            directory,
            limit: DEFAULT_LIMIT,
            keep: Keep::First,
            is_on_standby: true,
            on_no_memory: || (),
        }
    }

    /// The settings, once [`connect`](crate::connect) has succeeded.
    pub fn get() -> Option<&'static Self> {
        SETTINGS.get()
    }

    /// Where the trace goes.
    pub fn directory(&self) -> &[u8] {
        self.directory.as_bytes()
    }
}

fn read_limit() -> u64 {
    let text = variables::text(c"RANGEMARK_TRACE_LIMIT");
    parse_size(text).unwrap_or_else(|| {
        if !text.is_empty() {
            stderr::warn(format_args!(
                "RANGEMARK_TRACE_LIMIT={text:?} is not understood, so 2GiB applies. Use a size \
                 from 4kB up, such as 500MB or 8GiB, or none"
            ));
        }
        DEFAULT_LIMIT
    })
}

fn read_keep(is_on_standby: bool) -> Keep {
    let words = [("first", Keep::First), ("last", Keep::Last), ("totals", Keep::Totals)];
    // On standby, the latest window must fit however many came before it.
    let (name, default) = words[usize::from(is_on_standby)];
    let text = variables::text(c"RANGEMARK_TRACE_KEEP");
    let named = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    if named.is_none() && !text.is_empty() {
        stderr::warn(format_args!(
            "RANGEMARK_TRACE_KEEP={text:?} is not understood, so {name} applies. Use first, last \
             or totals"
        ));
    }
    named.map_or(default, |&(_, keep)| keep)
}

fn parse_size(text: &str) -> Option<u64> {
    if variables::is_any(text.trim(), &["none", "unlimited"]) {
        return Some(u64::MAX);
    }
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c.is_whitespace());
    let unit = text[number.len()..].trim().as_bytes();
    let unit = unit.strip_suffix(b"B").or(unit.strip_suffix(b"b")).unwrap_or(unit);
    let (prefix, base) = match *unit {
        [] => (None, 1.0),
        [prefix] => (Some(prefix), 1000.0),
        [prefix, b'i' | b'I'] => (Some(prefix), 1024.0),
        _ => return None,
    };
    let power = match prefix {
        Some(prefix) => b"kmgt".iter().position(|known| known.eq_ignore_ascii_case(&prefix))? + 1,
        None => 0,
    };
    let size = number.trim().parse::<f64>().ok()? * f64::powi(base, power as i32);
    Some(size as u64).filter(|&size| size >= LEAST_LIMIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for (text, size) in [
            ("500MB", 500_000_000),
            (" 1.5 GiB ", 3 << 29),
            ("64k", 64_000),
            ("64KIB", 64 << 10),
            ("2tb", 2_000_000_000_000),
            ("100000", 100_000),
            ("8192 B", 8192),
            ("None", u64::MAX),
        ] {
            assert_eq!(parse_size(text), Some(size), "{text:?}");
        }
        for text in ["", "MB", "0", "3999", "-5MB", "5 parsecs", "5XB", "5iB", "inf", "5é"] {
            assert_eq!(parse_size(text), None, "{text:?}");
        }
    }
}
