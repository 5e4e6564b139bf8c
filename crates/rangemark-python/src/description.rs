//! The arguments that all annotations take. They are checked in every run, so that a mistake does not
//! wait for the day on which somebody profiles.

use std::cell::Cell;
use std::ffi::CString;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString};
use rangemark::Color;

use crate::library::{self, Annotation, Location, Value, c_string, is_enabled};
use crate::values;

/// The keywords of an annotation.
#[derive(Default)]
pub(crate) struct Options {
    domain: u32,
    category: u32,
    color: u32,
    pub(crate) payload: Option<Value<'static>>,
    /// They become values only as an event is sent.
    fields: Vec<(CString, Py<PyAny>)>,
}

impl Options {
    #[inline]
    pub(crate) fn new(keywords: Option<Bound<'_, PyDict>>) -> PyResult<Self> {
        keywords.map_or_else(|| Ok(Self::default()), Self::read)
    }

    fn read(keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        let (mut options, is_enabled) = (Self::default(), is_enabled());
        for (key, value) in keywords.iter() {
            match &*key.cast::<PyString>()?.to_string_lossy() {
                "domain" | "category" | "color" | "payload" if value.is_none() => {}
                "domain" => {
                    let name = text("domain", &value)?;
                    options.domain =
                        if is_enabled { library::domain(&name.to_string_lossy()) } else { 0 };
                }
                "category" if value.is_instance_of::<PyInt>() => {
                    let id = value.extract()?;
                    options.category = if is_enabled { library::category(id, "") } else { 0 };
                }
                "category" => {
                    let name = text("category", &value)?;
                    options.category =
                        if is_enabled { library::category(0, &name.to_string_lossy()) } else { 0 };
                }
                "color" => options.color = color(&value)?.to_argb(),
                "payload" => options.payload = number("payload", &value)?,
                name => options.fields.extend(is_enabled.then(|| (c_string(name), value.unbind()))),
            }
        }
        Ok(options)
    }

    /// Lends `send` the annotation that has these options.
    #[inline]
    pub(crate) fn describe<T>(
        &self,
        name: &Bound<'_, PyString>,
        location: Option<Location>,
        send: impl FnOnce(&Annotation) -> T,
    ) -> T {
        let Self { domain, category, color, payload, .. } = *self;
        name_thread_once(name.py());
        let (py, name) = (name.py(), name.to_string_lossy());
        values::with_fields(py, &self.fields, |fields| {
            send(&Annotation { name: &name, domain, category, color, payload, fields, location })
        })
    }
}

/// `value` as the `str` that the argument called `what` must be.
#[inline]
pub(crate) fn text<'a, 'py>(
    what: &str,
    value: &'a Bound<'py, PyAny>,
) -> PyResult<&'a Bound<'py, PyString>> {
    value.cast().map_err(|_| wrong_type(what, "a str", value))
}

#[cold]
pub(crate) fn wrong_type(what: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    let given = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("the {what} must be {expected}, not {given}"))
}

fn color(value: &Bound<'_, PyAny>) -> PyResult<Color> {
    if value.is_instance_of::<PyInt>() {
        let number: u32 = value.extract()?;
        return Ok(if number >> 24 == 0 { Color::rgb(number) } else { Color::argb(number) });
    }
    let name =
        value.cast::<PyString>().map_err(|_| wrong_type("color", "a str or an int", value))?;
    name.to_string_lossy()
        .parse::<Color>()
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The number in the argument called `what`. One such as a tensor is read only if somebody listens,
/// since that may wait for a GPU.
pub(crate) fn number(what: &str, value: &Bound<'_, PyAny>) -> PyResult<Option<Value<'static>>> {
    if let Some(number) = values::number(value) {
        return Ok(Some(number));
    }
    let (kind, py) = (value.get_type(), value.py());
    if !kind.hasattr(intern!(py, "__float__"))? {
        return Err(wrong_type(what, "a number", value));
    }
    // PyTorch warns if a tensor that needs a gradient is read.
    let detached = || value.call_method0(intern!(py, "detach")).unwrap_or_else(|_| value.clone());
    Ok(is_enabled().then(|| Value::Float(detached().extract().unwrap_or(f64::NAN))))
}

thread_local! {
    pub(crate) static IS_NAMED: Cell<bool> = const { Cell::new(false) };
}

/// Passes on the name that `threading` has for this thread, which the system does not know.
#[inline]
fn name_thread_once(py: Python<'_>) {
    #[cold]
    fn name(py: Python<'_>) -> PyResult<Option<String>> {
        py.import("rangemark._values")?.call_method0("thread_name")?.extract()
    }
    if !IS_NAMED.replace(true) {
        name(py).into_iter().flatten().for_each(|name| library::name_thread(&name));
    }
}
