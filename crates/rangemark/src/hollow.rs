//! The engine of a build with no backend: the same names as `engine/`, and nothing behind them.

use std::fmt;
use std::sync::atomic::AtomicBool;

use crate::__private::Callsite;
use crate::annotation::Annotation;
use crate::source::Site;
use crate::{Annotator, Category, Domain, InstallError};

pub(crate) const COMPILED: bool = false;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Nothing;

pub(crate) use {Cache as CategoryCache, Cache as DomainCache};
pub(crate) use {Nothing as CallsiteCache, Nothing as Handles, Nothing as Token};

/// Has interior mutability like the real ones. Otherwise a `const` domain would build here, and
/// stop building when the final program turns a backend on.
pub(crate) struct Cache([AtomicBool; 0]);

impl Cache {
    pub(crate) const fn new() -> Self {
        Self([])
    }
}

impl Nothing {
    pub(crate) const NONE: Self = Self;

    pub(crate) const fn new() -> Self {
        Self
    }
}

pub(crate) enum Kind {
    Bare,
    Guarded,
}

#[derive(Debug)]
pub(crate) enum Started {}

#[derive(Debug)]
pub(crate) struct Claim;

impl Claim {
    #[inline(always)]
    pub(crate) fn new(_: &str) -> Self {
        Self
    }
}

macro_rules! inert {
    ($($name:ident($($type:ty),*) $(-> $result:ty = $value:expr)?;)+) => {$(
        #[inline(always)]
        pub(crate) fn $name($(_: $type),*) $(-> $result)? {
            $($value)?
        }
    )+};
}

inert! {
    awake() -> bool = false;
    has_listener() -> bool = false;
    is_shown(&Domain) -> bool = false;
    may_be_shown(&Domain) -> bool = false;
    open(&Annotation<'_>, Kind) -> Token = Token;
    open_literal(&Callsite, &str) -> Token = Token;
    open_formatted(&Domain, fmt::Arguments<'_>) -> Token = Token;
    open_site(&Site) -> Token = Token;
    open_silent() -> Token = Token;
    close(Token);
    pop();
    start(Annotation<'_>) -> Option<Started> = None;
    end(Started);
    mark(Annotation<'_>);
    counter(&Annotation<'_>);
    name_thread(&str);
    name_other_thread(u32, &str);
    describe(&str, &str, impl Fn(&dyn Annotator, &str, &str));
    when_enabled(fn());
    unusual();
    pause();
    resume();
    install(Box<dyn Annotator>) -> Result<(), InstallError> = Err(InstallError::NotCompiled);
    domain(&[u8]) -> &'static Domain = &crate::domain::DEFAULT;
    category(Option<u32>, &[u8]) -> Option<&'static Category> = None;
    site(&Domain, &[u8]) -> Option<&'static Site> = None;
    unknown_color(&[u8]);
    format(&fmt::Arguments<'_>) -> String = String::new();
}

#[derive(Clone, Debug)]
pub(crate) struct Snapshot;

impl Snapshot {
    pub(crate) fn take() -> Self {
        Self
    }

    pub(crate) fn is_on(&self, _: &str) -> bool {
        false
    }

    pub(crate) fn misuses(&self) -> u64 {
        0
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if cfg!(target_os = "linux") {
            "rangemark: off: no backend is compiled in. Enable one of the features nvtx, roctx, \
             recorder, caliper, kokkos or custom."
        } else {
            "rangemark: off: its backends need Linux."
        })
    }
}
