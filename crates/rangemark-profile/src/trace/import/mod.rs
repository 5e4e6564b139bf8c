//! Turns other tools' traces into our own format, so that no later part can tell them apart.
//!
//! [`chrome`] reads Chrome's JSON, with [`torch`] for what `torch.profiler` means by its categories, and
//! [`tracks`] reads Perfetto's track events. Both hand each [`event`] to a [`Collector`], which sorts them
//! on disk, since they may come in any order. [`nesting`] then pairs them, and [`packets`] writes them.

mod chrome;
mod collector;
mod event;
mod json;
mod nesting;
mod packets;
mod torch;
mod tracks;

use std::io::{Read, Write};

use anyhow::{Result, bail};

use self::collector::Collector;
pub(super) use self::collector::Ending;
use super::signature::{Foreign, Format};
use crate::text::count;

/// Writes the trace called `name` to `out`. If `input` fails, it must note that in `ending` and just end.
/// The result says what was skipped, if anything was.
pub(super) fn convert(
    name: &str,
    format: Format,
    input: &mut dyn Read,
    ending: &Ending,
    out: &mut dyn Write,
) -> Result<Option<String>> {
    let mut collector = Collector::new(name, ending);
    match format {
        Format::Chrome => chrome::read(input, &mut collector)?,
        Format::Perfetto => tracks::read(input, &mut collector)?,
    }
    let (events, mut facts) = collector.finish()?;
    let has_events = nesting::write(events, &mut facts, ending, out)?;
    let skipped = facts.skipped.iter().map(|(what, number)| format!("{what} ({})", count(*number)));
    let skipped = Some(Vec::from_iter(skipped).join(", ")).filter(|list| !list.is_empty());
    match (has_events, ending.damage.take(), skipped) {
        (true, damage, skipped) => {
            ending.damage.set(damage);
            Ok(skipped.map(|list| format!("{name}: skipped {list}")))
        }
        (false, Some(damage), _) => bail!(damage),
        (false, _, Some(list)) => {
            bail!(Foreign(format!("{name} is not a rangemark trace, and has only {list}")))
        }
        (false, ..) if ending.is_cut_off.get() => bail!("{name} is cut off before its first event"),
        (false, ..) => {
            bail!(Foreign(format!("{name} is not a rangemark trace, and has no events")))
        }
    }
}
