//! librangemark's C API, which `rangemark.h` documents, in safe forms.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::marker::PhantomData;
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pyo3::PyResult;
use pyo3::exceptions::PyImportError;
use rangemark_os::loader;

/// Takes a name and its attributes.
type Described<T = ()> = unsafe extern "C" fn(*const c_char, &Attributes) -> T;
type StartCall = unsafe extern "C" fn(*const c_char, &Attributes, u64) -> u64;

macro_rules! api {
    ($($visibility:vis $field:ident = $symbol:literal: $type:ty,)+) => {
        /// The public fields take only numbers, and any number is safe.
        pub(crate) struct Api {
            idle: &'static AtomicU8,
            $($visibility $field: $type,)+
        }

        fn find() -> Option<Api> {
            let library = loader::librangemark()?;
            // SAFETY: it is a byte that is only accessed atomically, and the library stays loaded.
            let idle = unsafe { library.address(c"rangemark_idle_")?.cast().as_ref() };
            // SAFETY: each field has the type that librangemark defines.
            Some(Api { idle, $($field: unsafe { library.function($symbol) }?,)+ })
        }
    };
}

api! {
    enabled = c"rangemark_enabled": extern "C" fn() -> c_int,
    push = c"rangemark_push_with": Described,
    open = c"rangemark_open_with": Described<u64>,
    start = c"rangemark_start_with": Described<u64>,
    mark = c"rangemark_mark_with": Described,
    counter = c"rangemark_counter_with": Described,
    start_call = c"rangemark_call_start": StartCall,
    start_unwatched = c"rangemark_call_start_unwatched_": StartCall,
    record_scope = c"rangemark_record_scope": unsafe extern "C" fn(u64, Field),
    record_interval = c"rangemark_record_interval": unsafe extern "C" fn(u64, Field),
    domain = c"rangemark_domain": unsafe extern "C" fn(*const c_char) -> u32,
    category = c"rangemark_category": unsafe extern "C" fn(u32, *const c_char) -> u32,
    name_thread = c"rangemark_name_thread": unsafe extern "C" fn(*const c_char),
    status = c"rangemark_status": unsafe extern "C" fn(*mut u8, usize) -> usize,
    pub(crate) pop = c"rangemark_pop": extern "C" fn(),
    pub(crate) close = c"rangemark_close": extern "C" fn(u64),
    pub(crate) end = c"rangemark_end": extern "C" fn(u64),
    pub(crate) current = c"rangemark_current": extern "C" fn() -> u64,
    pub(crate) enter = c"rangemark_enter": extern "C" fn(u64),
    pub(crate) leave = c"rangemark_leave": extern "C" fn(),
    pub(crate) suspend_call = c"rangemark_call_suspend": extern "C" fn(u64),
    pub(crate) resume_call = c"rangemark_call_resume": extern "C" fn(u64),
    pub(crate) end_call = c"rangemark_call_end": extern "C" fn(u64),
    pub(crate) scope_of_call = c"rangemark_call_scope_": extern "C" fn(u64) -> u64,
    pub(crate) pause = c"rangemark_pause": extern "C" fn(),
    pub(crate) resume = c"rangemark_resume": extern "C" fn(),
    pub(crate) capture_start = c"rangemark_capture_start": extern "C" fn(),
    pub(crate) capture_stop = c"rangemark_capture_stop": extern "C" fn(),
    pub(crate) flush = c"rangemark_flush": extern "C" fn(),
}

static API: OnceLock<Api> = OnceLock::new();

pub(crate) fn load() -> PyResult<()> {
    let missing =
        "cannot load librangemark.so.0 of this release, which belongs beside rangemark._native";
    let api = find().ok_or_else(|| PyImportError::new_err(missing))?;
    API.get_or_init(|| api);
    Ok(())
}

#[inline]
pub(crate) fn api() -> &'static Api {
    API.get().expect("importing the module has loaded it")
}

/// Whether any backend has a listener.
#[inline]
pub(crate) fn is_enabled() -> bool {
    api().idle.load(Relaxed) == 0 && (api().enabled)() != 0
}

/// The value of a field, or of a payload.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Text(&'a str),
}

/// `rangemark_field`
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Field<'a> {
    name: *const c_char,
    kind: i32,
    text_length: u32,
    value: u64,
    texts: PhantomData<&'a str>,
}

impl<'a> Field<'a> {
    pub(crate) fn new(name: &'a CStr, value: Value<'a>) -> Self {
        let (kind, text_length, value) = match value {
            Value::Int(number) => (1, 0, number as u64),
            Value::Uint(number) => (2, 0, number),
            Value::Float(number) => (3, 0, number.to_bits()),
            Value::Bool(flag) => (4, 0, flag.into()),
            Value::Text(text) => (5, counted(text).1, counted(text).0.expose_provenance() as u64),
        };
        Self { name: name.as_ptr(), kind, text_length, value, texts: PhantomData }
    }

    pub(crate) fn add_to_scope(self, scope: u64) {
        // SAFETY: the field borrows its texts.
        unsafe { (api().record_scope)(scope, self) };
    }

    pub(crate) fn add_to_interval(self, interval: u64) {
        // SAFETY: the field borrows its texts.
        unsafe { (api().record_interval)(interval, self) };
    }
}

/// A text with its length. For a length of zero, librangemark looks for a NUL.
fn counted(text: &str) -> (*const c_char, u32) {
    match text.len() {
        0 => (c"".as_ptr(), 0),
        length => (text.as_ptr().cast(), length.try_into().unwrap_or(u32::MAX)),
    }
}

/// `rangemark_attributes`
#[repr(C)]
struct Attributes {
    size: u32,
    domain: u32,
    category: u32,
    color: u32,
    name_length: u32,
    payload_type: i32,
    payload: u64,
    fields: *const (),
    file: *const c_char,
    function: *const c_char,
    field_count: u32,
    line: u32,
}

/// A place in the source.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub(crate) file: &'static CStr,
    pub(crate) function: &'static CStr,
    pub(crate) line: u32,
}

/// All that is said of one event. Zero is no domain, category or colour.
#[derive(Clone, Copy, Default)]
pub(crate) struct Annotation<'a> {
    pub(crate) name: &'a str,
    pub(crate) domain: u32,
    pub(crate) category: u32,
    pub(crate) color: u32,
    pub(crate) payload: Option<Value<'a>>,
    pub(crate) fields: &'a [Field<'a>],
    pub(crate) location: Option<Location>,
}

impl Annotation<'_> {
    #[inline]
    fn for_c(&self) -> (*const c_char, Attributes) {
        let (name, name_length) = counted(self.name);
        let (payload_type, payload) = match self.payload {
            Some(Value::Uint(number)) => (1, number),
            Some(Value::Int(number)) => (2, number as u64),
            Some(Value::Bool(flag)) => (2, flag.into()),
            Some(Value::Float(number)) => (3, number.to_bits()),
            Some(Value::Text(_)) | None => (0, 0),
        };
        let attributes = Attributes {
            size: size_of::<Attributes>() as u32,
            domain: self.domain,
            category: self.category,
            color: self.color,
            name_length,
            payload_type,
            payload,
            fields: self.fields.as_ptr().cast(),
            file: self.location.map_or(null(), |it| it.file.as_ptr()),
            function: self.location.map_or(null(), |it| it.function.as_ptr()),
            field_count: self.fields.len() as u32,
            line: self.location.map_or(0, |it| it.line),
        };
        (name, attributes)
    }

    #[inline]
    fn send<T>(&self, function: Described<T>) -> T {
        let (name, attributes) = self.for_c();
        // SAFETY: all that they point to is borrowed by `self`.
        unsafe { function(name, &attributes) }
    }

    pub(crate) fn push(&self) {
        self.send(api().push);
    }

    #[inline]
    pub(crate) fn open(&self) -> u64 {
        self.send(api().open)
    }

    pub(crate) fn start(&self) -> u64 {
        self.send(api().start)
    }

    pub(crate) fn mark(&self) {
        self.send(api().mark);
    }

    pub(crate) fn counter(&self) {
        self.send(api().counter);
    }

    /// Starts an async call under `parent`. It `is_watched` if we will be told each time that it is suspended.
    pub(crate) fn start_call(&self, parent: u64, is_watched: bool) -> u64 {
        let (name, attributes) = self.for_c();
        let function = if is_watched { api().start_call } else { api().start_unwatched };
        // SAFETY: all that they point to is borrowed by `self`.
        unsafe { function(name, &attributes, parent) }
    }
}

/// `text` up to its first NUL.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

pub(crate) fn domain(name: &str) -> u32 {
    // SAFETY: it is a C string.
    unsafe { (api().domain)(c_string(name).as_ptr()) }
}

pub(crate) fn category(id: u32, name: &str) -> u32 {
    // SAFETY: it is a C string.
    unsafe { (api().category)(id, c_string(name).as_ptr()) }
}

pub(crate) fn name_thread(name: &str) {
    // SAFETY: it is a C string.
    unsafe { (api().name_thread)(c_string(name).as_ptr()) };
}

pub(crate) fn status() -> String {
    let mut text = vec![0; 16 << 10];
    // SAFETY: the buffer has that size.
    unsafe { (api().status)(text.as_mut_ptr(), text.len()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}
