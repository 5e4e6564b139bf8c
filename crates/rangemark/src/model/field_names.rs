//! Field names that are checked ahead.

use super::key::Key;

/// The most fields that an event has.
pub(crate) const MAX_FIELDS: usize = 16;

/// Names for [`Fields::set`](crate::Fields::set), which are checked once. It is for a source that learns names at run
/// time, and uses the same ones again and again.
///
/// ```
/// use rangemark::{Fields, Value, source::FieldNames};
///
/// let (names, mut fields) = (FieldNames::new(["rows", "columns"]), Fields::default());
/// fields.set(&names, [3, 4]);
/// assert!(fields.iter().eq([("rows", Value::I64(3)), ("columns", Value::I64(4))]));
/// ```
#[derive(Clone, Debug)]
pub struct FieldNames {
    // These three are as in `Fields`.
    pub(super) len: usize,
    pub(super) bits: u64,
    pub(super) bytes_at: usize,
    /// Each with its hash.
    pub(super) keys: [(Key, u8); MAX_FIELDS],
}

impl FieldNames {
    /// Takes the `names` as far as they are distinct, and are 1 to 15 bytes of ASCII with no NUL.
    /// It takes at most 16. The rest need [`Fields::add`](crate::Fields::add).
    pub fn new(names: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut this = Self { len: 0, bits: 0, bytes_at: 0, keys: [(Key::NONE, 0); MAX_FIELDS] };
        for key in names.into_iter().take(MAX_FIELDS).map_while(|name| Key::new(name.as_ref())) {
            if this.keys.contains(&(key, key.hash())) {
                break;
            }
            this.keys[this.len] = (key, key.hash());
            this.len += 1;
            this.bits |= key.bit();
            if Some(key) == Key::new(b"bytes") {
                this.bytes_at = this.len;
            }
        }
        this
    }

    /// How many it took.
    #[inline]
    pub fn count(&self) -> usize {
        self.len
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Fields, Value};

    #[test]
    fn it_stops_at_the_first_name_that_needs_more_care() {
        let odd = ["a", "", "sixteen_bytes_xx", "é", "n\0"];
        assert_eq!(odd.map(|odd| FieldNames::new(["a", "b", odd, "c"]).count()), [2; 5]);
        assert_eq!(FieldNames::new((0..20).map(|number| number.to_string())).count(), 16);
    }

    #[test]
    fn fields_that_are_set_act_as_if_they_were_added() {
        let (names, mut fields) = (FieldNames::new(["a", "bytes", "c"]), Fields::default());
        fields.add("old", 0);
        fields.set(&names, 1..);
        fields.add("a", 9);
        assert_eq!(format!("{fields:?}"), r#"{"a": I64(9), "bytes": I64(2), "c": I64(3)}"#);
        assert_eq!(fields.bytes(), Some(2));

        fields.set(&names, ["only"]);
        fields.add("c", 4);
        assert!(fields.iter().eq([("a", Value::Text("only")), ("c", Value::I64(4))]));
        assert_eq!(fields.bytes(), None);
    }
}
