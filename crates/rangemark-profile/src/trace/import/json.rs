//! Hands serde the values of a JSON file one at a time, so that memory does not follow the file's size.
//!
//! serde's own reader goes byte by byte and cannot lend texts, which makes it several times slower.

use std::io::Read;

use serde::Deserialize;
use serde_json::Deserializer;

/// The most bytes in one event, or in one value beside the list of events.
pub(super) const LARGEST_VALUE: usize = 64 << 20;
const READ_SIZE: usize = 1 << 20;

/// Why there is no next value.
pub(super) enum Stop {
    End,
    TooLarge,
    Syntax(String),
    Other(anyhow::Error),
}

pub(super) struct Json<'a> {
    input: &'a mut dyn Read,
    text: String,
    /// The bytes that have been read of a character that is not yet whole.
    partial: Vec<u8>,
    /// How much of `text` has been used, and how much came before it.
    used: usize,
    before: u64,
}

impl<'a> Json<'a> {
    pub(super) fn new(input: &'a mut dyn Read) -> Self {
        Self { input, text: String::new(), partial: Vec::new(), used: 0, before: 0 }
    }

    pub(super) fn offset(&self) -> u64 {
        self.before + self.used as u64
    }

    /// The text that is at hand.
    pub(super) fn rest(&self) -> &str {
        &self.text[self.used..]
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        self.used += bytes;
    }

    /// Reads on, at least as much again as is at hand, so that a large value is not parsed too often.
    pub(super) fn read_more(&mut self) -> Result<(), Stop> {
        self.before += self.text.drain(..std::mem::take(&mut self.used)).as_str().len() as u64;
        if self.text.len() >= LARGEST_VALUE {
            return Err(Stop::TooLarge);
        }
        let (wanted, mut bytes) =
            (READ_SIZE.max(self.text.len()), std::mem::take(&mut self.partial));
        let read = self.input.take(wanted as u64).read_to_end(&mut bytes);
        if read.map_err(|error| Stop::Other(error.into()))? == 0 {
            return Err(Stop::End);
        }
        let mut last_bytes =
            bytes.iter().enumerate().rev().take(3).take_while(|(_, byte)| !byte.is_ascii());
        let last_start =
            last_bytes.find(|(_, byte)| **byte >= 0xc0).map_or(bytes.len(), |(at, _)| at);
        self.partial = bytes.split_off(last_start);
        // PyTorch writes names as they are, valid or not.
        match str::from_utf8(&bytes) {
            Ok(text) => self.text += text,
            Err(_) => self.text += &String::from_utf8_lossy(&bytes),
        }
        Ok(())
    }

    /// Skips white space, and gives the next character.
    pub(super) fn peek(&mut self) -> Result<char, Stop> {
        loop {
            let rest = self.rest().trim_start_matches([' ', '\n', '\r', '\t', '\u{feff}']);
            let (next, left) = (rest.chars().next(), rest.len());
            self.used = self.text.len() - left;
            match next {
                Some(next) => return Ok(next),
                None => self.read_more()?,
            }
        }
    }

    /// Skips the punctuation `mark` if that comes next, and says whether it did.
    pub(super) fn skip(&mut self, mark: char) -> Result<bool, Stop> {
        let is_next = self.peek()? == mark;
        self.used += usize::from(is_next);
        Ok(is_next)
    }

    /// The next value, which borrows nothing.
    pub(super) fn value<T: serde::de::DeserializeOwned>(&mut self) -> Result<T, Stop> {
        loop {
            if let Some((value, length)) = first(self.rest())? {
                self.used += length;
                return Ok(value);
            }
            self.read_more()?;
        }
    }
}

/// The value that `text` starts with, and its length, unless more text is needed.
pub(super) fn first<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Option<(T, usize)>, Stop> {
    let mut values = Deserializer::from_str(text).into_iter();
    match values.next() {
        // A number at the very end may have more digits.
        Some(Ok(_))
            if values.byte_offset() == text.len()
                && text.ends_with(|c: char| c.is_ascii_digit()) =>
        {
            Ok(None)
        }
        Some(Ok(value)) => Ok(Some((value, values.byte_offset()))),
        Some(Err(error)) if !error.is_eof() && !ends_in_number::<T>(text) => {
            // Its line and column count from the value.
            Err(Stop::Syntax(
                error.to_string().split(" at line ").next().unwrap_or_default().to_owned(),
            ))
        }
        _ => Ok(None),
    }
}

/// Whether all that is wrong with `text` is that it ends in a number, as after `2.` or `1e-`. Where
/// serde skips a value, it calls that an invalid number.
fn ends_in_number<'a, T: Deserialize<'a>>(text: &'a str) -> bool {
    let before = text.trim_end_matches(|c: char| c.is_ascii_digit() || ".eE+-".contains(c));
    !matches!(Deserializer::from_str(before).into_iter::<T>().next(), Some(Err(error)) if !error.is_eof())
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::first;

    #[test]
    fn a_value_may_be_split_anywhere_and_damage_is_still_found() {
        let object =
            r#"{"ts": 25.5, "a": [-1e-3, 2E+5, -0.25, true, false, null], "\u00e9\n": "1."}"#;
        for whole in [object, "-12.5e+3 "] {
            for end in 0..whole.len() {
                assert!(matches!(first::<&RawValue>(&whole[..end]), Ok(None)), "{}", &whole[..end]);
            }
            assert!(matches!(first::<&RawValue>(whole), Ok(Some(_))));
        }
        assert!(first::<&RawValue>(r#"{"ts": 25., "dur": 1."#).is_err());
    }
}
