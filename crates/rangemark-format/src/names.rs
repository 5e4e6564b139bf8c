//! What counts as a number in a name. Names that differ only in their numbers can be *folded* into
//! one, with `#` for each: the recorder does that when its totals run short of room, and a report
//! when it would have too many rows.

use core::ops::Range;

/// Interned names have ids from here on if they were made at run time, and lower ones if they are literals.
pub const FIRST_RUN_TIME_ID: u64 = 16 << 10;

/// The text around the numbers of `name`: one piece more than it has numbers. Joined by `#`, the
/// pieces are the name with every number folded.
#[inline]
pub fn pieces(name: &str) -> impl Iterator<Item = &str> {
    let (mut numbers, mut start) = (numbers(name), Some(0));
    core::iter::from_fn(move || {
        let (from, number) = (start?, numbers.next());
        start = number.as_ref().map(|number| number.end);
        name.get(from..number.map_or(name.len(), |number| number.start))
    })
}

/// Whether `name` is `pattern`, in which `#` stands for any number.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (mut wanted, mut found) = (numbers(pattern), numbers(name));
    let (mut pattern_at, mut name_at) = (0, 0);
    while let Some((left, right)) = wanted.next().and_then(|left| Some((left, found.next()?))) {
        let is_any = &pattern[left.clone()] == "#";
        if pattern[pattern_at..left.start] != name[name_at..right.start]
            || !(is_any || pattern[left.clone()] == name[right.clone()])
        {
            return false;
        }
        (pattern_at, name_at) = (left.end, right.end);
    }
    pattern[pattern_at..] == name[name_at..]
}

/// The digits and `#`. A table is quicker than two comparisons, and each byte of a name is looked up.
static STARTS_NUMBER: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b'0');
    while byte <= b'9' {
        table[byte as usize] = true;
        byte += 1;
    }
    table[b'#' as usize] = true;
    table
};

/// Where the numbers are: `12`, `-1`, `0.25`, `#7`, `0x7f3a`, a hash, a UUID, or `#` itself.
#[inline]
pub fn numbers(name: &str) -> impl Iterator<Item = Range<usize>> {
    let (text, mut end) = (name.as_bytes(), 0);
    core::iter::from_fn(move || {
        let first = end + text[end..].iter().position(|&byte| STARTS_NUMBER[usize::from(byte)])?;
        let number = number_around(text, first, end);
        end = number.end;
        Some(number)
    })
}

/// The number whose first digit, or `#`, is at `first`. It starts no earlier than `from`.
#[inline]
fn number_around(text: &[u8], first: usize, from: usize) -> Range<usize> {
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    let starts_word =
        |at: usize| at == 0 || !(text[at - 1].is_ascii_alphanumeric() || text[at - 1] == b'#');
    let past_digits =
        |at: usize| at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = past_digits(first + 1);
    while text.get(end) == Some(&b'.') && is_digit(end - 1) && is_digit(end + 1) {
        end = past_digits(end + 1);
    }
    let letters =
        text[from..first].iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
    let goes_on = text.get(end).is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'-');
    let word = first - letters;
    let may_be_hexadecimal = (letters > 0 || goes_on) && starts_word(word);
    if let Some(length) = may_be_hexadecimal.then(|| hexadecimal_length(&text[word..])).flatten() {
        return word..word + length;
    }
    let is_negative =
        first > from && text[first - 1] == b'-' && is_digit(first) && starts_word(first - 1);
    first - usize::from(is_negative)..end
}

fn hexadecimal_length(text: &[u8]) -> Option<usize> {
    let digits = |from: usize| text.iter().skip(from).take_while(|c| c.is_ascii_hexdigit()).count();
    let is_uuid = || {
        let groups = [(8, 4), (13, 4), (18, 4), (23, 12)];
        groups.iter().all(|&(dash, size)| text.get(dash) == Some(&b'-') && digits(dash + 1) == size)
    };
    let length = match digits(0) {
        // A shorter one may be a place in a grid, such as `0x3`.
        1 if text.starts_with(b"0x") && digits(2) >= 4 => 2 + digits(2),
        8 if is_uuid() => 36,
        // Shorter ones may be words, such as `face` or `add32`.
        length @ 8.. if text[..length].iter().any(u8::is_ascii_alphabetic) => length,
        _ => return None,
    };
    (!text.get(length).is_some_and(u8::is_ascii_alphanumeric)).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_number_is_one() {
        let name =
            "a-1 -2 x0.25.1. #7 # 0x7F3a 9f86d081 add32 123e4567-e89b-12d3-a456-426614174000é3";
        assert_eq!(
            numbers(name).map(|number| &name[number]).collect::<Vec<_>>().join(" "),
            "1 -2 0.25.1 #7 # 0x7F3a 9f86d081 32 123e4567-e89b-12d3-a456-426614174000 3"
        );
    }

    #[test]
    fn the_pieces_lie_around_the_numbers() {
        let fold = |name| pieces(name).collect::<Vec<_>>().join("#");
        assert_eq!(["7", "a", "lr 0.25 at 0x7F3a!", ""].map(fold), ["#", "a", "lr # at #!", ""]);
    }

    #[test]
    fn a_pattern_takes_any_number_for_its_sign() {
        let names = ["step 5 of 9", "step # of 9", "step 5 of 8", "step 5 of 9!", "step 5", "step"];
        let expected = [true, true, false, false, false, false];
        assert_eq!(names.map(|name| matches("step # of 9", name)), expected);
    }
}
