//! Python's objects as the values of fields. Nothing here raises.

use std::borrow::Cow;
use std::ffi::CString;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString};

use crate::library::{Field, Value, c_string};

/// The value of an `int`, a `float` or a `bool`, if it fits.
pub(crate) fn number(object: &Bound<'_, PyAny>) -> Option<Value<'static>> {
    if let Ok(flag) = object.cast::<PyBool>() {
        Some(Value::Bool(flag.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        object.extract().map(Value::Int).or_else(|_| object.extract().map(Value::Uint)).ok()
    } else {
        object.cast::<PyFloat>().ok().map(|number| Value::Float(number.value()))
    }
}

/// `object` as a number, or else as text.
fn simplified<'a>(object: &'a Bound<'_, PyAny>) -> Result<Value<'static>, Cow<'a, str>> {
    static DESCRIBE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    if let Some(number) = number(object) {
        return Ok(number);
    } else if let Ok(text) = object.cast::<PyString>() {
        return Err(text.to_string_lossy());
    }
    match DESCRIBE.import(py, "rangemark._values", "describe").and_then(|it| it.call1((object,))) {
        Ok(described) => number(&described).ok_or_else(|| described.to_string().into()),
        Err(error) => {
            // Ctrl-C may come while the object describes itself, and is for the program.
            if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                let _ = py.import("_thread").and_then(|it| it.call_method0("interrupt_main"));
            }
            Err("?".into())
        }
    }
}

/// The keywords of a `record`, as [`with_fields`] takes them.
pub(crate) fn entries(keywords: Option<Bound<'_, PyDict>>) -> Vec<(CString, Py<PyAny>)> {
    let entry = |(key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        Some((c_string(&key.cast::<PyString>().ok()?.to_string_lossy()), value.unbind()))
    };
    keywords.into_iter().flatten().filter_map(entry).collect()
}

/// Lends `send` the fields that have these names and values.
#[inline]
pub(crate) fn with_fields<T>(
    py: Python<'_>,
    entries: &[(CString, Py<PyAny>)],
    send: impl FnOnce(&[Field]) -> T,
) -> T {
    if entries.is_empty() {
        return send(&[]);
    }
    let values = Vec::from_iter(entries.iter().map(|(_, value)| simplified(value.bind(py))));
    let fields = entries.iter().zip(&values).map(|((name, _), value)| match value {
        Ok(number) => Field::new(name, *number),
        Err(text) => Field::new(name, Value::Text(text)),
    });
    send(&Vec::from_iter(fields))
}
