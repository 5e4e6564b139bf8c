//! Encodes a begin or an instant, with its name and attributes.

use rangemark_format::totals::Naming;
use rangemark_os::text;

use crate::encoder::Encoder;
use crate::fields::{self, FieldNames, argument};
use crate::record::{Heading, Record};
use crate::schema::{annotation, event, interned};
use crate::sequence::{CATEGORY, COLOR, PAYLOAD, Sequence, Table};
use crate::template::Template;
use crate::totals::Path;

/// With a name and fields at their longest, a longer category would not fit in a packet.
const LONGEST_CATEGORY: usize = 2048;

/// The most that an event's handles and origin take.
const HANDLES_LEN: usize = 32;

/// Interns the texts of `heading` in `sequence`, and encodes what events of this `kind` that are like
/// it have in common. They are on `path`, if they have one.
pub(crate) fn template(
    sequence: &mut Sequence,
    heading: &Heading<'_>,
    path: Option<&Path>,
    kind: u64,
) -> Template {
    let about = &heading.about;
    // Perfetto's categories do the job of our domains: users filter and group by them.
    let domain = about.domain.and_then(|it| sequence.intern(Table::Domains, it.number, it.text));
    let name = about.site.and_then(|number| sequence.intern(Table::Names, number, about.name));
    let name = name.or_else(|| intern_name_of(sequence, path.filter(|it| it.name == about.name)?));
    let location = about.location.and_then(|location| sequence.intern_location(location));
    let category = about.category.and_then(|(id, name)| match name.text {
        "" => Some((annotation::UNSIGNED, id.into())),
        text => Some((annotation::TEXT_ID, sequence.intern(Table::Categories, name.number, text)?)),
    });

    let mut template = Template::new(kind, about.role, |out| {
        let numbers =
            [(event::NAME_ID, name), (event::CATEGORY_ID, domain), (event::LOCATION_ID, location)];
        for (field, number) in numbers {
            number.inspect(|&number| out.number(field, number));
        }
        let color = about.color.map(|color| (annotation::HEX, color.into()));
        for (name, value) in [(CATEGORY, category), (COLOR, color)] {
            value.inspect(|&(field, number)| argument(out, name, |out| out.number(field, number)));
        }
    });
    template.has_name = name.is_some();
    template.has_category = category.is_some() || about.category.is_none();
    template.made_for(heading, sequence.chunk_number)
}

/// A name that was made at run time is interned too, if it has a path to itself. So the room for
/// totals also bounds how many of them a reader must remember.
fn intern_name_of(sequence: &mut Sequence, path: &Path) -> Option<u64> {
    (path.naming == Naming::Exact).then_some(())?;
    if !path.template.borrow().has_name_in(sequence.chunk_number) {
        sequence.intern_as(interned::NAME, path.name_id, path.name);
    }
    Some(path.name_id)
}

/// Encodes what the event for `record` has beyond a template, which may have its name and category.
#[inline]
pub(crate) fn encode_rest(
    out: &mut Encoder,
    (has_name, has_category): (bool, bool),
    names: &FieldNames,
    record: &Record<'_>,
) {
    let about = &record.heading.about;
    if !has_name {
        out.text(event::NAME, about.name);
    }
    if let Some((_, name)) = about.category.filter(|_| !has_category) {
        let name = text::cut(name.text, LONGEST_CATEGORY);
        argument(out, CATEGORY, |out| out.text(annotation::TEXT, name));
    }
    if let Some(payload) = record.payload {
        argument(out, PAYLOAD, |out| fields::encode_value(out, payload));
    }
    names.encode(out, record.fields);
}

/// The most room that the texts and handles of `record` take in its packet.
pub(crate) fn text_len(record: &Record<'_>, template: &Template) -> usize {
    let name = if template.has_name { 0 } else { record.heading.about.name.len() };
    let category = record.heading.about.category.filter(|_| !template.has_category);
    HANDLES_LEN
        + name
        + category.map_or(0, |(_, name)| name.text.len())
        + fields::len(record.fields)
}
