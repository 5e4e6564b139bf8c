//! Colours, and how they are spelled.

use core::fmt;
use core::str::FromStr;

use rangemark_os::text::Buffer;

use super::color_names;

/// The colour of a range or mark in a profiler's timeline.
///
/// It parses from `#rrggbb` or a CSS name, in any letter case. Unlike in CSS, `green` is `#00ff00`.
///
/// ```
/// use rangemark::Color;
///
/// assert_eq!("Orange".parse(), Ok(Color::ORANGE));
/// assert_eq!("#4682b4".parse(), Ok(Color::rgb(0x4682B4)));
/// assert_eq!(Color::RED.to_argb(), 0xFFFF_0000);
/// assert!("reddish".parse::<Color>().is_err());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Color(u32);

macro_rules! constants {
    ($($name:ident = $rgb:literal,)+) => {$(
        #[doc = concat!("`", stringify!($rgb), "`, opaque.")]
        pub const $name: Self = Self::rgb($rgb);
    )+};
}

impl Color {
    constants! {
        RED = 0xFF0000,
        GREEN = 0x00FF00,
        BLUE = 0x0000FF,
        WHITE = 0xFFFFFF,
        BLACK = 0x000000,
        YELLOW = 0xFFFF00,
        CYAN = 0x00FFFF,
        MAGENTA = 0xFF00FF,
        GRAY = 0x808080,
        ORANGE = 0xFFA500,
        PURPLE = 0x800080,
        PINK = 0xFFC0CB,
    }

    /// An opaque colour, from `0xRRGGBB`. The top byte is ignored.
    pub const fn rgb(rgb: u32) -> Self {
        Self(0xFF00_0000 | rgb)
    }

    /// A colour from `0xAARRGGBB`, where an alpha of zero is transparent.
    pub const fn argb(argb: u32) -> Self {
        Self(argb)
    }

    /// The colour as `0xAARRGGBB`.
    pub const fn to_argb(self) -> u32 {
        self.0
    }

    /// Parses `text`, if it is a colour.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let rgb = match text.strip_prefix('#') {
            Some(hex) if hex.len() == 6 => {
                hex.chars().try_fold(0, |rgb, digit| Some(rgb << 4 | digit.to_digit(16)?))
            }
            _ => color_names::find(text),
        };
        rgb.map(Self::rgb)
    }
}

impl fmt::Debug for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Color({:#010X})", self.0)
    }
}

impl FromStr for Color {
    type Err = ParseColorError;

    fn from_str(text: &str) -> Result<Self, ParseColorError> {
        Self::parse(text).ok_or_else(|| {
            let mut start = Buffer::new();
            start.clean(text.as_bytes());
            ParseColorError(start)
        })
    }
}

/// The error for text that is neither a colour's name nor `#rrggbb`.
#[derive(Clone, Debug)]
pub struct ParseColorError(Buffer<64>);

impl PartialEq for ParseColorError {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for ParseColorError {}

impl fmt::Display for ParseColorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown colour {:?}: use a CSS name or #rrggbb", self.0)
    }
}

impl core::error::Error for ParseColorError {}

#[cfg(test)]
mod tests {
    use super::Color;

    #[test]
    fn the_constants_parse_from_their_names() {
        for (name, color, rgb) in [
            ("red", Color::RED, 0xFF0000),
            ("GREEN", Color::GREEN, 0x00FF00),
            ("Blue", Color::BLUE, 0x0000FF),
            ("white", Color::WHITE, 0xFFFFFF),
            ("black", Color::BLACK, 0x000000),
            ("yellow", Color::YELLOW, 0xFFFF00),
            ("cyan", Color::CYAN, 0x00FFFF),
            ("magenta", Color::MAGENTA, 0xFF00FF),
            ("gray", Color::GRAY, 0x808080),
            ("orange", Color::ORANGE, 0xFFA500),
            ("purple", Color::PURPLE, 0x800080),
            (" pink ", Color::PINK, 0xFFC0CB),
        ] {
            assert_eq!(name.parse(), Ok(color));
            assert_eq!(color.to_argb(), 0xFF00_0000 | rgb);
        }
    }

    #[test]
    fn other_text_is_an_error_that_quotes_it() {
        for text in ["", "#", "#12345", "#1234567", "#+12345", "#12345g", "#ééé", "ff0000", "re"]
        {
            let error = text.parse::<Color>().unwrap_err().to_string();
            assert!(error.contains(&format!("{text:?}")), "{error}");
        }
    }
}
