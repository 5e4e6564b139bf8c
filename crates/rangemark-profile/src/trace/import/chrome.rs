//! Chrome's JSON: a list of events, alone or as the `traceEvents` of an object.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use anyhow::{Result, bail};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::collector::Collector;
use super::event::{Event, Shape};
use super::json::{self, Json, LARGEST_VALUE, Stop};
use super::torch;
use crate::small::hash;
use crate::trace::proto::Annotation;
use crate::trace::signature::Foreign;

/// One event. Writers disagree on what is a number and what is text, so each value is kept as it is written.
#[derive(Deserialize)]
struct Written<'a> {
    #[serde(borrow)]
    ph: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    cat: Option<&'a RawValue>,
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    id2: Option<&'a RawValue>,
    #[serde(borrow)]
    args: Option<Arguments<'a>>,
}

/// The entries of `args`, in their order.
#[derive(Default)]
struct Arguments<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for Arguments<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Arguments::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Arguments<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of arguments")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            self.0.push((text(Some(key)), value));
        }
        Ok(self)
    }

    /// Chrome writes a word in the place of arguments that it has stripped.
    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}

pub(super) fn read(input: &mut dyn Read, collector: &mut Collector) -> Result<()> {
    let mut json = Json::new(input);
    let outcome = read_all(&mut json, collector);
    let name = &collector.facts.name;
    match outcome {
        Ok(true) => {}
        Ok(false) => {
            bail!(Foreign(format!(
                "{name} is not a rangemark trace: it is JSON with no \"traceEvents\""
            )))
        }
        Err(Stop::End) => collector.cut_off(),
        Err(Stop::Syntax(why)) => collector.damaged(json.offset(), why),
        Err(Stop::TooLarge) => {
            bail!("{name} has a value of over {} MiB, which is past the limit", LARGEST_VALUE >> 20)
        }
        Err(Stop::Other(error)) => return Err(error),
    }
    Ok(())
}

/// Says whether there was a list of events.
fn read_all(json: &mut Json, collector: &mut Collector) -> Result<bool, Stop> {
    if !json.skip('{')? {
        return read_events(json, collector).map(|()| true);
    }
    let mut has_events = false;
    while !json.skip('}')? {
        let key: String = json.value()?;
        json.skip(':')?;
        if key == "traceEvents" {
            has_events = true;
            read_events(json, collector)?;
        } else {
            torch::note(&key, &json.value::<Box<RawValue>>()?, &mut collector.facts);
        }
        json.skip(',')?;
    }
    Ok(has_events)
}

fn read_events(json: &mut Json, collector: &mut Collector) -> Result<(), Stop> {
    if !json.skip('[')? {
        return Err(Stop::Syntax("the events are no list".to_owned()));
    }
    while !json.skip(']')? {
        // Writers that append as they go leave a comma before the end.
        if json.skip(',')? {
            continue;
        }
        match json::first(json.rest())? {
            Some((written, length)) => {
                add(written, collector).map_err(Stop::Other)?;
                json.advance(length);
            }
            None => json.read_more()?,
        }
    }
    Ok(())
}

fn add(written: Written, collector: &mut Collector) -> Result<()> {
    let [phase, name, category, pid, tid] =
        [written.ph, written.name, written.cat, written.pid, written.tid].map(text);
    let arguments = written.args.unwrap_or_default().0;
    let argument = |wanted: &str| {
        arguments.iter().find(|(key, _)| key == wanted).map(|(_, value)| text(Some(value)))
    };
    if torch::is_decoration(&category, &name) {
        return Ok(());
    }
    let shape = match &*phase {
        "X" if written.dur.is_some() => Shape::Whole,
        "B" | "X" => Shape::Begin,
        "E" => Shape::End,
        "b" | "S" => Shape::AsyncBegin,
        "e" | "F" => Shape::AsyncEnd,
        "i" | "I" | "n" | "R" => Shape::Mark,
        "C" => Shape::Counter,
        "M" => {
            let (process, given) = (collector.process(&pid)?, argument("name").unwrap_or_default());
            if name == "process_name" {
                collector.name_process(process, &given);
            } else if name == "thread_name" {
                let thread = collector.thread(process, &tid)?;
                collector.name_thread(thread, &given);
            }
            return Ok(());
        }
        "" if name.is_empty() => return Ok(()),
        "" => return skip(collector, "entries that have no \"ph\""),
        "s" | "t" | "f" => return skip(collector, "flow events"),
        other => return skip(collector, &format!("events of the phase \"{other}\"")),
    };
    let (time, duration) = (
        nanoseconds(&text(written.ts)),
        written.dur.map_or(Some(0), |it| nanoseconds(&text(Some(it)))),
    );
    let Some((time, duration)) = time.zip(duration) else {
        return skip(collector, "events with no valid time");
    };
    // A negative duration is that of a range which never ended.
    let mut event = Event::new(
        if duration < 0 && shape == Shape::Whole { Shape::Begin } else { shape },
        &name,
        time,
    );
    event.duration = if shape == Shape::Whole { duration.max(0) as u64 } else { 0 };
    event.process = collector.process(&pid)?;
    event.thread = collector.thread(event.process, &tid)?;
    if matches!(shape, Shape::AsyncBegin | Shape::AsyncEnd) {
        event.id = hash((&category, text(written.id.or(written.id2))));
    }
    if shape == Shape::Counter {
        for (key, value) in &arguments {
            let Ok(value) = text(Some(value)).parse() else { continue };
            let name = if key == "value" || *key == name {
                name.to_string()
            } else {
                format!("{name} {key}")
            };
            let Event { process, thread, .. } = event;
            collector.add(Event { process, thread, value, ..Event::new(shape, &name, time) })?;
        }
        return Ok(());
    }
    if torch::interpret(&category, &argument, &mut event, &mut collector.facts) {
        let fields = arguments.iter().filter(|(key, _)| !torch::is_bookkeeping(key));
        fields.for_each(|(key, value)| event.add_field(key, field(value)));
    }
    collector.add(event)
}

fn skip(collector: &mut Collector, what: &str) -> Result<()> {
    collector.facts.skip(what);
    Ok(())
}

/// A text without its quotes, or any other value as it is written.
fn text(value: Option<&RawValue>) -> Cow<'_, str> {
    let written = value.map_or("", RawValue::get);
    match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if inside.contains('\\') => {
            serde_json::from_str::<String>(written).map_or(inside.into(), Cow::Owned)
        }
        inside => inside.unwrap_or(written).into(),
    }
}

fn field(value: &RawValue) -> Annotation {
    let (written, empty) = (value.get(), Annotation::default());
    match (written.parse(), written.parse(), written.parse(), written.parse()) {
        (Ok(number), ..) => Annotation { unsigned: Some(number), ..empty },
        (_, Ok(number), ..) => Annotation { signed: Some(number), ..empty },
        (.., Ok(number), _) => Annotation { float: Some(number), ..empty },
        (.., Ok(flag)) => Annotation { flag: Some(flag), ..empty },
        _ => Annotation { text: Some(text(Some(value)).into_owned()), ..empty },
    }
}

/// Reads a number of microseconds. A float has too few digits for nanoseconds since 1970.
fn nanoseconds(text: &str) -> Option<i64> {
    let is_exact = !text.contains(['e', 'E']);
    let (whole, fraction) = match text.find('.').filter(|_| is_exact) {
        Some(point) => (&text[..point], &text[point..]),
        None if is_exact => (text, "0"),
        None => ("0", text.trim_start_matches('-')),
    };
    let part =
        Some((fraction.parse::<f64>().ok()? * 1e3).round()).filter(|part| *part < 9e18)? as i64;
    whole.parse::<i64>().ok()?.checked_mul(1000)?.checked_add(if text.starts_with('-') {
        -part
    } else {
        part
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_keep_their_nanoseconds() {
        let texts = [
            "1682725899062838.001",
            "42",
            "-0.5",
            "1.5e3",
            "-2E-3",
            "0.0004",
            "1e99",
            "",
            "9223372036854776",
        ];
        let expected = [1_682_725_899_062_838_001, 42_000, -500, 1_500_000, -2, 0].map(Some);
        assert_eq!(texts.map(super::nanoseconds)[..], [&expected[..], &[None; 3]].concat());
    }
}
