//! The fields of a span that is made with only a few numbers, as many are. They never change while
//! the span lives, so they need no lock and no allocation. The call site has their names.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use rangemark::source::FieldNames;
use rangemark::{Fields, Value};
use tracing_core::field::Visit;

use crate::given::{self, Given};

const MAX_NUMBERS: usize = 8;
/// The length once a field did not fit. No index is that, so it stays.
const UNFIT: usize = usize::MAX;

const BOOL: u8 = 0;
const UNSIGNED: u8 = 1;
const SIGNED: u8 = 2;
const FLOAT: u8 = 3;

#[derive(Default)]
pub(crate) struct Numbers {
    len: AtomicUsize,
    kinds: [AtomicU8; MAX_NUMBERS],
    bits: [AtomicU64; MAX_NUMBERS],
}

impl Numbers {
    #[inline(always)]
    pub(crate) fn clear(&self) {
        self.len.store(0, Relaxed);
    }

    /// Takes the fields that `record` visits, and says whether all were numbers that go with the
    /// first `names`. This runs none of the program's code, so they may be visited again.
    #[inline(always)]
    pub(crate) fn read(&self, names: &FieldNames, record: impl FnOnce(&mut dyn Visit)) -> bool {
        record(&mut given::visitor(
            #[inline(always)]
            move |field, value| {
                let len = self.push(field.index(), value).unwrap_or(UNFIT);
                self.len.store(len, Relaxed);
            },
        ));
        self.len.load(Relaxed) <= names.count()
    }

    /// Gives the new length, if `value` is a number and `index` is the next.
    #[inline(always)]
    fn push(&self, index: usize, value: Given<'_>) -> Option<usize> {
        let (kind, bits) = match value {
            Given::Number(Value::Bool(flag)) => (BOOL, flag.into()),
            Given::Number(Value::U64(number)) => (UNSIGNED, number),
            Given::Number(Value::I64(number)) => (SIGNED, number as u64),
            Given::Number(Value::F64(number)) => (FLOAT, number.to_bits()),
            _ => return None,
        };
        (index == self.len.load(Relaxed) && index < MAX_NUMBERS).then(|| {
            self.kinds[index].store(kind, Relaxed);
            self.bits[index].store(bits, Relaxed);
            index + 1
        })
    }

    #[inline(always)]
    pub(crate) fn copy_to(&self, names: &FieldNames, fields: &mut Fields) {
        let value = |index: usize| {
            let bits = self.bits[index].load(Relaxed);
            // The remainder changes nothing, but tells the compiler that there are no other kinds.
            match self.kinds[index].load(Relaxed) % 4 {
                UNSIGNED => Value::U64(bits),
                SIGNED => Value::I64(bits as i64),
                FLOAT => Value::F64(f64::from_bits(bits)),
                _ => Value::Bool(bits != 0),
            }
        };
        if let len @ 1..=MAX_NUMBERS = self.len.load(Relaxed) {
            fields.set(names, (0..len).map(value));
        }
    }
}
