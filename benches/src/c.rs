//! Loops written in C, as `LIBRARY:FUNCTION`. The library is beside the executable.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};

use crate::Loop;

pub(crate) fn subject(name: &str) -> Option<Loop> {
    let (library, function) = name.split_once(':')?;
    let path = std::env::current_exe().ok()?.with_file_name(format!("lib{library}.so"));
    let (path, function) = (CString::new(path.to_str()?).ok()?, CString::new(function).ok()?);
    // SAFETY: the path is a C string, and the library is one that xtask built.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null(), "cannot load {path:?}");
    // SAFETY: the handle is open, and the name is a C string.
    let function = unsafe { libc::dlsym(library, function.as_ptr()) };
    // SAFETY: every loop has this type.
    let function =
        unsafe { std::mem::transmute::<*mut c_void, Option<extern "C" fn(u64)>>(function) }?;
    Some(Box::new(move |count| function(count)))
}
