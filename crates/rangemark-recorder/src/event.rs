//! Encodes a begin or an instant, with its name and attributes.

use rangemark_os::text;

use crate::encoder::Encoder;
use crate::fields::{self, FieldNames};
use crate::record::Record;
use crate::schema::{annotation, event};
use crate::sequence::{CATEGORY, COLOR, PAYLOAD, Sequence, Table};
use crate::template::Template;

/// With a name and fields at their longest, a longer category would not fit in a packet.
const LONGEST_CATEGORY: usize = 2048;

/// Interns the texts of `record` in `sequence`, and encodes what events of this `kind` that are like
/// it have in common.
pub(crate) fn template(sequence: &mut Sequence, record: &Record<'_>, kind: u64) -> Template {
    // Perfetto's categories do the job of our domains: users filter and group by them.
    let domain = record.domain.and_then(|it| sequence.intern(Table::Domains, it.number, it.text));
    let name = record.site.and_then(|number| sequence.intern(Table::Names, number, record.name));
    let location = record.location.and_then(|location| sequence.intern_location(location));
    let category = record.category.and_then(|(id, name)| match name.text {
        "" => Some((annotation::UNSIGNED, id.into())),
        text => Some((annotation::TEXT_ID, sequence.intern(Table::Categories, name.number, text)?)),
    });

    let mut template = Template::new(record, sequence.chunk_number);
    let mut out = Encoder::new(&mut template.bytes);
    out.number(event::KIND, kind);
    let numbers =
        [(event::NAME_ID, name), (event::CATEGORY_ID, domain), (event::LOCATION_ID, location)];
    for (field, number) in numbers {
        number.inspect(|&number| out.number(field, number));
    }
    let color = record.color.map(|color| (annotation::HEX, color.into()));
    for (name, value) in [(CATEGORY, category), (COLOR, color)] {
        value.inspect(|&(field, number)| argument(&mut out, name, |out| out.number(field, number)));
    }
    template.len = out.len().unwrap_or(0) as u8;
    (template.has_name, template.has_category) = (name.is_some(), category.is_some());
    template
}

/// Encodes the fields of the event for `record`, which fits `template`.
#[inline(always)]
pub(crate) fn encode(
    out: &mut Encoder,
    template: &Template,
    names: &FieldNames,
    record: &Record<'_>,
) {
    out.wide(&template.bytes, usize::from(template.len).min(Template::ROOM));
    let has_more =
        record.category.is_some() || record.payload.is_some() || !record.fields.is_empty();
    if has_more || !template.has_name {
        out.out_of_line(|out| encode_texts_and_values(out, template, names, record));
    }
}

fn encode_texts_and_values(
    out: &mut Encoder,
    template: &Template,
    names: &FieldNames,
    record: &Record<'_>,
) {
    if !template.has_name {
        out.text(event::NAME, record.name);
    }
    if let Some((_, name)) = record.category.filter(|_| !template.has_category) {
        let name = text::cut(name.text, LONGEST_CATEGORY);
        argument(out, CATEGORY, |out| out.text(annotation::TEXT, name));
    }
    if let Some(payload) = record.payload {
        argument(out, PAYLOAD, |out| fields::encode_value(out, payload));
    }
    names.encode(out, record.fields);
}

/// The most room that the texts of `record` take in its packet.
pub(crate) fn text_len(record: &Record<'_>, template: &Template) -> usize {
    let name = if template.has_name { 0 } else { record.name.len() };
    let category = record.category.filter(|_| !template.has_category);
    name + category.map_or(0, |(_, name)| name.text.len()) + fields::len(record.fields)
}

/// Encodes an argument whose name was interned as `name`.
#[inline]
fn argument(out: &mut Encoder, name: u64, value: impl FnOnce(&mut Encoder)) {
    out.message(event::ANNOTATION, |out| {
        out.number(annotation::NAME_ID, name);
        value(out);
    });
}
