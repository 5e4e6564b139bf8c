//! What sources, the engine and the backends talk about. None of it knows who listens.

pub(crate) mod annotation;
pub(crate) mod annotator;
pub(crate) mod attributes;
pub(crate) mod builtins;
pub(crate) mod color;
mod color_names;
pub(crate) mod domain;
pub(crate) mod event;
pub(crate) mod fields;
pub(crate) mod misuse;
pub(crate) mod secrets;
pub(crate) mod site;

pub(crate) use annotation::{Annotation, Input};
pub(crate) use annotator::Annotator;
pub(crate) use attributes::{Category, Payload, Role};
pub(crate) use color::Color;
pub(crate) use domain::{Domain, Interest};
pub(crate) use event::{DeviceWork, Event};
pub(crate) use fields::{Fields, Value};
pub(crate) use misuse::Misuse;
pub(crate) use site::{Location, Site};
