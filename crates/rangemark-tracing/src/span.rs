//! A span, as the subscriber and the layer both know it: one word that leads to its call site and
//! to its slot. A span that has no values and is not followed needs no slot, and is stored nowhere.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::source::{Annotation, Polls, Site};
use rangemark::{Fields, Value};
use tracing_core::Metadata;
use tracing_core::field::Visit;
use tracing_core::span::{Attributes, Record};

use crate::callsite::{Callsite, Style};
use crate::course::Course;
use crate::slots::{Slot, Ticket};
use crate::values::Look;
use crate::{kept, memory};

/// From the lowest bit: the call site's number, `HAS_SLOT`, `IS_FOLLOWED`, and then a slot's ticket or else a
/// serial number. Any word is safe to use, since every part is looked up.
#[derive(Clone, Copy)]
pub(crate) struct Span(pub(crate) u64);

/// The values that a range shows: their slot and its version then, or `None` if the span has none.
pub(crate) type Shown = Option<(&'static Slot, u64)>;

const HAS_SLOT: u64 = 1 << u16::BITS;
const IS_FOLLOWED: u64 = HAS_SLOT << 1;
const REST: u32 = u64::BITS - Ticket::BITS;

impl Span {
    /// A new span, with one owner.
    #[inline]
    pub(crate) fn new(attributes: &Attributes<'_>, style: &Style) -> Self {
        Self::with_values(attributes.metadata(), style, |visitor| attributes.record(visitor))
    }

    /// A new span, with the values that `record` visits.
    #[inline(always)]
    pub(crate) fn with_values(
        metadata: &'static Metadata<'static>,
        style: &Style,
        record: impl Fn(&mut dyn Visit),
    ) -> Self {
        #[inline(never)]
        fn keep(number: u16, callsite: &Callsite, record: impl Fn(&mut dyn Visit)) -> Span {
            let kept = memory::unless_busy(
                #[inline(always)]
                || {
                    let needs_values = callsite.has_fields && callsite.needs_values();
                    let followed = if callsite.is_followed() { IS_FOLLOWED } else { 0 };
                    let slot = (needs_values || followed != 0).then(Slot::take)??;
                    let record = |visitor: &mut dyn Visit| {
                        if needs_values {
                            record(visitor);
                        }
                    };
                    if callsite.has_fields && slot.kept.fill(callsite, record).is_none() {
                        // It still holds an earlier span's values.
                        slot.remove_owner(|| ());
                        return None;
                    }
                    Some(HAS_SLOT | followed | slot.ticket().0 << REST)
                },
            );
            Span(kept.unwrap_or(0) | u64::from(number))
        }
        let Some((number, callsite)) = Callsite::find(metadata, style) else { return Self(0) };
        match callsite.has_fields || Polls::are_followed() {
            true => keep(number, callsite, record),
            false => Self(number.into()),
        }
    }

    /// The same, if its call site is known and it needs no slot. This makes no call.
    #[inline]
    pub(crate) fn plain(metadata: &'static Metadata<'static>, style: &Style) -> Option<Self> {
        let (number, callsite) = Callsite::known(metadata, style)?;
        (!callsite.has_fields && !Polls::are_followed()).then_some(Self(number.into()))
    }

    /// A span that has only its name, and needs no owner.
    pub(crate) fn without_values(metadata: &'static Metadata<'static>, style: &Style) -> Self {
        Self(Callsite::find(metadata, style).map_or(0, |(number, _)| number.into()))
    }

    /// A span that only a logger wants. It is followed but has no slot, as no other is.
    pub(crate) fn hidden(metadata: &'static Metadata<'static>, style: &Style) -> Self {
        Self(Self::without_values(metadata, style).unique().0 | IS_FOLLOWED)
    }

    #[inline]
    pub(crate) fn is_hidden(self) -> bool {
        self.0 & (HAS_SLOT | IS_FOLLOWED) == IS_FOLLOWED
    }

    /// Makes the word differ from that of every other span. `tracing` would let spans with no values
    /// share an id, but then two from one call site would compare equal, and an exit out of order
    /// could close the wrong one.
    #[inline(always)]
    pub(crate) fn unique(self) -> Self {
        /// Threads take this many serial numbers at a time.
        const BLOCK: u64 = 1 << 12;
        static UNUSED: AtomicU64 = AtomicU64::new(BLOCK);
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
        #[cold]
        fn next_block() -> u64 {
            UNUSED.fetch_add(BLOCK, Relaxed)
        }
        if self.has_slot() {
            return self;
        }
        let next = NEXT.get();
        let serial = if next & (BLOCK - 1) == 0 { next_block() } else { next };
        NEXT.set(serial.wrapping_add(1));
        Self(self.0 | serial << REST)
    }

    #[inline]
    pub(crate) fn callsite(self) -> Option<&'static Callsite> {
        Callsite::by_number(self.number())
    }

    /// That of its call site.
    pub(crate) fn number(self) -> u16 {
        self.0 as u16
    }

    /// Whether it has a course, and has not closed.
    #[inline]
    pub(crate) fn is_followed(self) -> bool {
        self.0 & IS_FOLLOWED != 0 && self.slot().is_some()
    }

    /// Lends its course to `change`, which must not use any span.
    #[inline]
    pub(crate) fn with_course<T>(self, change: impl FnOnce(&mut Course) -> T) -> Option<T> {
        let slot = self.slot().filter(|_| self.0 & IS_FOLLOWED != 0)?;
        Some(change(&mut *kept::lock(&slot.course)?))
    }

    #[inline]
    pub(crate) fn has_slot(self) -> bool {
        self.0 & HAS_SLOT != 0
    }

    #[inline]
    fn slot(self) -> Option<&'static Slot> {
        if self.has_slot() { Slot::by_ticket(Ticket(self.0 >> REST)) } else { None }
    }

    #[inline]
    pub(crate) fn add_owner(self) {
        self.slot().inspect(|slot| slot.add_owner());
    }

    /// Says whether the span is known to have closed. If so, this has run `close`.
    #[inline]
    pub(crate) fn remove_owner(self, close: impl FnOnce()) -> bool {
        self.slot().is_some_and(|slot| slot.remove_owner(close))
    }

    /// Adds or replaces values.
    pub(crate) fn keep(self, record: &Record<'_>) {
        memory::unless_busy(|| {
            let (callsite, slot) = (self.callsite()?, self.slot()?);
            let spare = Slot::take()?;
            slot.kept.record(callsite, record, &spare.kept);
            Some(spare.remove_owner(|| ()))
        });
    }

    /// Calls `record` for each field that was recorded after those that are `shown`.
    pub(crate) fn fields_since(self, shown: Shown, record: impl Fn(&str, Value<'_>)) {
        if let Some(version) = outdated(shown) {
            // The span may have closed, and the slot gone to another.
            if let Some(values) = self.slot().and_then(|slot| slot.kept.values()) {
                values.since(version).for_each(|(name, value)| record(name, value));
            }
        }
    }

    /// Its site, if that is all there is to it, as for most spans.
    #[inline]
    pub(crate) fn plain_site(self) -> Option<&'static Site> {
        if self.has_slot() { None } else { self.callsite()?.site }
    }

    /// Calls `send` with the annotation for the span, and also gives what it shows. The
    /// values are locked only while they are copied, and not while a backend runs, since that may
    /// use this span.
    #[inline(always)]
    pub(crate) fn send<T: Default>(self, send: impl FnOnce(Annotation<'_>) -> T) -> (T, Shown) {
        let Some(callsite) = self.callsite() else { return Default::default() };
        let slot = self.slot().filter(|_| callsite.has_fields);
        let shown = slot.map(|slot| (slot, slot.kept.version()));
        let add = move |fields: &mut Fields| {
            if let Some(values) = slot.and_then(|slot| slot.kept.values()) {
                values.add_to(fields);
            }
        };
        match callsite.site.filter(|_| !callsite.is_shaped_by_fields) {
            Some(site) if slot.is_none() => (send(Annotation::at(site)), None),
            Some(site) => (send(Annotation::at(site).fields(&add)), shown),
            None => (send_shaped(callsite, slot, &add, send), shown),
        }
    }
}

/// The version that is `shown`, if values have been recorded in the slot since.
#[inline]
pub(crate) fn outdated(shown: Shown) -> Option<u64> {
    shown.and_then(|(slot, version)| (slot.kept.version() != version).then_some(version))
}

#[inline(never)]
fn send_shaped<T>(
    callsite: &Callsite,
    slot: Option<&'static Slot>,
    add: &dyn Fn(&mut Fields),
    send: impl FnOnce(Annotation<'_>) -> T,
) -> T {
    let shaping = slot.filter(|_| callsite.is_shaped_by_fields);
    let look = shaping
        .and_then(|slot| slot.kept.values())
        .map_or_else(Look::default, |values| values.look);
    let name = look.site.map_or(callsite.metadata.name(), Site::name);
    let label = Label { name, slot: slot.filter(|_| look.has_label) };
    let finish = |named: Annotation<'_>| send(look.attributes.apply(named.fields(add)));
    match look.site.or(callsite.site).filter(|_| !look.has_label) {
        Some(site) => finish(Annotation::at(site)),
        None => finish(callsite.place(Annotation::format(format_args!("{label}")))),
    }
}

/// A name, and then the values of `slot`.
struct Label {
    name: &'static str,
    slot: Option<&'static Slot>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.slot.and_then(|slot| slot.kept.values()).map_or(Ok(()), |values| values.write_label(f))
    }
}
