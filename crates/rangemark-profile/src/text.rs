//! Numbers and paths as this crate's sentences give them, for renderers that want to match.

pub use crate::kernel_names::short_name;

/// A name or a path in a sentence is cut to about this many characters.
const LONGEST_PATH: usize = 56;

/// `1,234,567`
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 thread`, `2 threads`, `3 processes`
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') || noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// `12.3 ms`
pub fn duration(ns: u64) -> String {
    let units = [("ns", 1e3), ("µs", 1e3), ("ms", 1e3), ("s", 60.0), ("min", 60.0), ("h", 1.0)];
    scaled(ns, &units)
}

/// `+12.3 ms`, or nothing if the two are equal.
pub fn difference(before: u64, after: u64) -> String {
    let sign = if after > before { "+" } else { "-" };
    if before == after {
        String::new()
    } else {
        format!("{sign}{}", duration(before.abs_diff(after)))
    }
}

/// `12%`
pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", (part as f64 * 100.0 / whole.max(1) as f64).min(100.0))
}

/// `1.50 MB`
pub fn bytes(bytes: u64) -> String {
    scaled(bytes, &["B", "kB", "MB", "GB", "TB", "PB"].map(|unit| (unit, 1e3)))
}

/// Three digits in the first unit that holds them. Each unit comes with its ratio to the next.
fn scaled(number: u64, units: &[(&str, f64)]) -> String {
    let (mut value, mut index) = (number as f64, 0);
    while value >= 999.5 && index + 1 < units.len() {
        value /= units[index].1;
        index += 1;
    }
    let decimals = match value {
        _ if index == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[index].0)
}

/// A counter's value: whole numbers in full, others to four digits.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size < 1e15 && (value.fract() == 0.0 || size >= 1e3) {
        let sign = if value < 0.0 { "-" } else { "" };
        format!("{sign}{}", count(size.round() as u64))
    } else if (1e-3..1e3).contains(&size) {
        let decimals = (3.0 - size.log10().floor()) as usize;
        format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        format!("{value:.3e}")
    }
}

/// `"name"`, cut short if it is long.
pub fn quoted_name(name: &str) -> String {
    format!("\"{}\"", shortened(name))
}

fn shortened(name: &str) -> String {
    match name.chars().nth(LONGEST_PATH) {
        Some(_) => name.chars().take(LONGEST_PATH - 1).chain(['…']).collect(),
        None => name.to_owned(),
    }
}

/// Where a thread was: `in "step > backward"`. Of a long path, it gives the end.
pub fn place(path: &[impl AsRef<str>]) -> String {
    let mut names = path.iter().map(AsRef::as_ref).rev();
    let Some(last) = names.next() else { return "outside any range".to_owned() };
    let mut text = shortened(last);
    for name in names {
        if text.len() + name.len() > LONGEST_PATH {
            return format!("in \"… > {text}\"");
        }
        text = format!("{name} > {text}");
    }
    format!("in \"{text}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits() {
        let shown = [0, 999, 1000, 99_960, 999_499, 999_500, 2_500_000_000, 7_200_000_000_000];
        assert_eq!(
            shown.map(duration),
            ["0 ns", "999 ns", "1.00 µs", "100 µs", "999 µs", "1.00 ms", "2.50 s", "120 min"]
        );
    }

    #[test]
    fn numbers_are_short() {
        let shown = [0.0, -1234567.0, 0.25, 12.3456, 999.99, 1.5e-7, f64::NAN];
        assert_eq!(
            shown.map(number),
            ["0", "-1,234,567", "0.25", "12.35", "1000", "1.500e-7", "NaN"]
        );
    }
}
