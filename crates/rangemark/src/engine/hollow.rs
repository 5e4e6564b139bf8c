//! The engine of a build with no backend: the same names as `mod.rs`, and nothing behind them.

use core::fmt::{self, Arguments};

use crate::model::annotator::{InstallError, ignore_everything};
use crate::model::builtins::{Caliper, Itt, Kokkos, Nvtx, Recorder, Roctx};
use crate::model::{Annotation, Annotator, DeviceWork, Domain, Fields, Input, Interest, Misuse};

#[path = "no_calls.rs"]
pub(crate) mod calls;

pub(crate) const COMPILED: bool = false;

ignore_everything!(Caliper, Itt, Kokkos, Nvtx, Recorder, Roctx);

inert! {
    is_idle() -> bool = true;
    enabled() -> bool = false;
    interest(&Domain) -> Interest = Interest::Never;
    shows_fields() -> bool = false;
    open(Input<'_>, Kind) -> Option<Opened> = None;
    open_silent(Kind) -> Option<Opened> = None;
    record(Opened, &dyn Fn(&mut Fields), bool);
    record_pushed(&dyn Fn(&mut Fields));
    close(Opened);
    pop();
    pop_named(&[u8]);
    leave();
    start(Input<'_>, Option<&Started>) -> Option<Started> = None;
    record_started(&Started, &dyn Fn(&mut Fields));
    end(&mut Started);
    mark(Input<'_>);
    counter(Input<'_>);
    launch(Input<'_>, u64);
    device_work(Input<'_>, &DeviceWork);
    name_thread(&str);
    name_other_thread(u32, &str);
    describe(&str, &str, impl Fn(&dyn Annotator, &str, &str));
    when_enabled(fn());
    report(Misuse, Arguments<'_>);
    report_dropped(Misuse, usize);
    tell_of_loss(Misuse, usize);
    pause();
    resume();
    open_window();
    close_window();
    flush();
    install(impl Annotator, bool) -> Result<(), InstallError> = Err(InstallError::NotCompiled);
}

pub(crate) mod intern {
    use crate::model::domain::DEFAULT_DOMAIN;
    use crate::model::{Category, Domain, Location, Site};

    inert! {
        domain(&[u8]) -> &'static Domain = &DEFAULT_DOMAIN;
        category(Option<u32>, &[u8]) -> Option<&'static Category> = None;
        site(&Domain, &[u8], Option<&Location>) -> Option<&'static Site> = None;
    }
}

pub(crate) enum Kind {
    Bare,
    Guarded,
    Entered,
}

#[derive(Clone, Copy)]
pub(crate) enum Opened {}

impl Opened {
    inert! {
        from_number(u64) -> Option<Self> = None;
        number(Self) -> u64 = 0;
    }
}

#[derive(Debug)]
pub(crate) enum Started {}

#[derive(Debug)]
pub(crate) enum Saved {}

impl Saved {
    inert! {
        new(&Annotation<'_>) -> Option<Self> = None;
    }

    pub(crate) fn with<T>(&self, _: impl FnOnce(Annotation<'_>) -> T) -> T {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) struct Claim;

impl Claim {
    inert!(new(&str) -> Self = Self;);
}

#[derive(Clone, Debug)]
pub(crate) struct Snapshot;

impl Snapshot {
    inert!(now() -> Self = Self;);

    pub(crate) fn is_on(&self, _: &str) -> bool {
        false
    }

    pub(crate) fn misuses(&self) -> u64 {
        0
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // With a backend's feature, only the platform can have led here.
        f.write_str(if cfg!(feature = "__engine") {
            "rangemark: off: its backends need Linux, macOS or 64-bit Windows."
        } else {
            "rangemark: off: no backend is compiled in. Enable one of the features nvtx, roctx, \
             recorder, caliper, kokkos, itt or custom."
        })
    }
}
