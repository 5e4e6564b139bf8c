//! What sources, the engine and the backends talk about. None of it knows who listens.

pub(crate) mod annotation;
pub(crate) mod annotator;
pub(crate) mod category;
pub(crate) mod color;
pub(crate) mod device;
pub(crate) mod domain;
pub(crate) mod event;
pub(crate) mod field_names;
pub(crate) mod fields;
pub(crate) mod filter;
pub(crate) mod handles;
pub(crate) mod intern;
pub(crate) mod key;
pub(crate) mod launcher;
pub(crate) mod misuse;
pub(crate) mod name;
pub(crate) mod payload;
pub(crate) mod site;
pub(crate) mod variables;

pub(crate) use annotation::Annotation;
pub(crate) use annotator::Annotator;
pub(crate) use category::Category;
pub(crate) use color::Color;
pub(crate) use domain::Domain;
pub(crate) use event::Event;
pub(crate) use fields::Fields;
pub(crate) use payload::Payload;
pub(crate) use site::Site;
