//! Python's objects as the values of fields. Nothing here raises.

use std::borrow::Cow;
use std::ffi::CString;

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

/// `object` as a number or a `str`.
fn simplified(object: Bound<'_, PyAny>) -> Bound<'_, PyAny> {
    static DESCRIBE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    if object.is_instance_of::<PyString>() || number(&object).is_some() {
        return object;
    }
    let described =
        DESCRIBE.import(py, "rangemark._values", "describe").and_then(|it| it.call1((object,)));
    described.unwrap_or_else(|error| {
        // Ctrl-C may come while the object describes itself, and is for the program.
        if error.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py) {
            let _ = py.import("_thread").and_then(|it| it.call_method0("interrupt_main"));
        }
        PyString::new(py, "?").into_any()
    })
}

/// Lends `send` the entries of `fields`.
pub(crate) fn with_fields<T>(
    fields: Option<&Bound<'_, PyDict>>,
    send: impl FnOnce(&[Field]) -> T,
) -> T {
    let Some(fields) = fields.filter(|fields| !fields.is_empty()) else { return send(&[]) };
    let name = |key: Bound<'_, PyAny>| {
        key.cast::<PyString>().map(|it| c_string(&it.to_string_lossy())).ok()
    };
    let entries: Vec<(CString, _)> =
        fields.iter().filter_map(|(key, value)| Some((name(key)?, simplified(value)))).collect();
    let texts: Vec<Cow<str>> = entries
        .iter()
        .map(|(_, value)| {
            value.cast::<PyString>().map(|it| it.to_string_lossy()).unwrap_or_default()
        })
        .collect();
    let fields = entries.iter().zip(&texts);
    send(&Vec::from_iter(
        fields.map(|((name, value), text)| {
            Field::new(name, number(value).unwrap_or(Value::Text(text)))
        }),
    ))
}
