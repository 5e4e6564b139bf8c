//! What is measured, what it is compared with, and the budgets.

use Budget::{AtMost, Ratio};
use Listener::{Claimed, Filtered, NoBackend, Nobody, Nsys, Nvtx, NvtxToRecorder, Recorder, Roctx};

/// Who listens in a subject's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Listener {
    /// The build has no backend feature. All the others have every backend.
    NoBackend,
    Nobody,
    /// A tool that does nothing.
    Nvtx,
    Filtered,
    Claimed,
    /// A library that does nothing.
    Roctx,
    NvtxAndRoctx,
    Recorder,
    /// The recorder, with no timeline.
    Totals,
    /// The recorder, going round a file of 50 MB.
    FlightRecorder,
    Standby,
    /// librangemark as the NVTX tool.
    NvtxToRecorder,
    Nsys,
}

impl Listener {
    pub(super) fn keeps_a_timeline(self) -> bool {
        matches!(self, Recorder | Self::FlightRecorder | NvtxToRecorder | Nsys)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Quantity {
    Time,
    /// Time on each of this many threads.
    Threads(usize),
    Instructions,
    TraceBytes,
    CodeBytes,
    FirstCall,
    BuildTime,
    /// What the interposer adds to an MPI call.
    MpiAdded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    /// As `rangemark_benches::subject` knows it, or `PROGRAM:LOOP` for one in C.
    pub(super) name: &'static str,
    pub(super) listener: Listener,
    pub(super) quantity: Quantity,
}

impl Subject {
    /// How many launches its figure rests on, at least. Those that are slow to start have fewer.
    pub(super) fn launches(self) -> usize {
        match self.quantity {
            _ if self.listener == Nsys => 2,
            Quantity::MpiAdded => 3,
            Quantity::Time | Quantity::Threads(_) => 5,
            Quantity::FirstCall => 9,
            _ => 1,
        }
    }

    /// How many samples its figure rests on, at least. In `tracing`'s registry, threads slow each other
    /// most unevenly, so it takes a sample of each to tell as much as one does elsewhere.
    pub(super) fn enough_samples(self) -> usize {
        match (self.quantity, self.name) {
            (Quantity::Threads(threads), "layer" | "empty-layer") => 60 * threads,
            _ => 60,
        }
    }

    /// Its program, which is `in_rust` unless it is in C, and its name there.
    pub(super) fn program(self, in_rust: &'static str) -> (&'static str, &'static str) {
        self.name.split_once(':').unwrap_or((in_rust, self.name))
    }

    pub(super) fn needs_mpi(self) -> bool {
        self.quantity == Quantity::MpiAdded || self.name.starts_with("calls:")
    }

    /// Whether nobody listens to it. Some subjects bring a listener of their own.
    pub(super) fn is_idle(self) -> bool {
        matches!(self.listener, NoBackend | Nobody)
            && matches!(self.name, "literal" | "formatted" | "init" | "library:literal")
    }

    /// How many cores it keeps busy while it is timed. It is `None` if no probes go with it.
    pub(super) fn cores(self) -> Option<usize> {
        match self.quantity {
            Quantity::Time => Some(1),
            Quantity::Threads(threads) => Some(threads),
            Quantity::MpiAdded => Some(2),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Budget {
    /// Ours is at most this many times the other.
    Ratio(f64),
    /// Ours is at most this much, in the case's unit.
    AtMost(f64),
}

pub(super) struct Comparison {
    pub(super) label: &'static str,
    /// What ours is compared with is the sum of these.
    pub(super) others: Vec<Subject>,
    pub(super) budget: Option<Budget>,
}

pub(super) struct Case {
    pub(super) name: String,
    pub(super) ours: Subject,
    pub(super) comparisons: Vec<Comparison>,
}

impl Case {
    pub(super) fn subjects(&self) -> impl Iterator<Item = Subject> {
        [self.ours].into_iter().chain(self.comparisons.iter().flat_map(|each| each.others.clone()))
    }

    /// Compares with another subject under the same listener.
    fn beside(self, label: &'static str, name: &'static str) -> Self {
        let other = Subject { name, ..self.ours };
        self.beside_subject(label, other)
    }

    fn beside_subject(self, label: &'static str, other: Subject) -> Self {
        self.beside_sum(label, [other])
    }

    fn beside_sum(mut self, label: &'static str, others: impl Into<Vec<Subject>>) -> Self {
        self.comparisons.push(Comparison { label, others: others.into(), budget: None });
        self
    }

    /// Compares with a subject that needs no listener.
    fn beside_alone(self, label: &'static str, name: &'static str) -> Self {
        let other = Subject { name, listener: Nobody, ..self.ours };
        self.beside_subject(label, other)
    }

    /// Sets the budget of the latest comparison.
    fn within(mut self, ratio: f64) -> Self {
        self.comparisons.last_mut().expect("a comparison").budget = Some(Ratio(ratio));
        self
    }

    fn at_most(mut self, limit: f64) -> Self {
        self.comparisons.push(Comparison {
            label: "",
            others: Vec::new(),
            budget: Some(AtMost(limit)),
        });
        self
    }
}

fn case(title: &str, quantity: Quantity, listener: Listener, name: &'static str) -> Case {
    Case { name: title.into(), ours: Subject { name, listener, quantity }, comparisons: Vec::new() }
}

fn time(title: &str, listener: Listener, name: &'static str) -> Case {
    case(title, Quantity::Time, listener, name)
}

const HEADER: &str = "NVIDIA's C header";

pub(super) fn all() -> Vec<Case> {
    [idle(), attached(), recording(), other_sources(), threads(), exact()]
        .into_iter()
        .flatten()
        .collect()
}

#[rustfmt::skip]
fn idle() -> Vec<Case> {
    vec![
        time("no backend", NoBackend, "literal")
            .beside_alone("profiling, no backend", "profiling")
            .beside("floor: empty loop", "empty").within(1.0),
        time("idle, literal", Nobody, "literal")
            .beside(HEADER, "header:literal").within(1.0)
            .beside("nvtx 2.0", "nvtx2-literal")
            .beside("nvtx 1.3", "nvtx1-literal")
            .beside("floor: empty loop", "empty"),
        time("idle, formatted", Nobody, "formatted")
            .beside("NVIDIA's C header, literal", "header:literal").within(1.0)
            .beside("nvtx 2.0", "nvtx2-formatted")
            .beside("nvtx 1.3", "nvtx1-formatted"),
        time("idle, tracing span", Nobody, "init")
            .beside("floor: no subscriber", "no-subscriber").within(2.0)
            .beside("nvtx 2.0's layer", "nvtx2-layer"),
        time("filtered domain", Filtered, "attributes").beside_alone("idle", "literal"),
        time("claimed gate", Claimed, "literal").beside_alone("idle", "literal"),
    ]
}

#[rustfmt::skip]
fn attached() -> Vec<Case> {
    let literal = |listener| Subject { name: "literal", listener, quantity: Quantity::Time };
    vec![
        time("NVTX, literal", Nvtx, "literal")
            .beside(HEADER, "header:literal").within(2.5)
            .beside("nvtx 2.0", "nvtx2-literal").within(0.4)
            .beside("nvtx 1.3", "nvtx1-literal")
            .beside("floor: header behind calls", "header:wrapped"),
        time("NVTX, two nested", Nvtx, "nested").beside(HEADER, "header:nested"),
        time("NVTX, literal in a domain", Nvtx, "domain")
            .beside(HEADER, "header:literal").within(2.5)
            .beside("nvtx 2.0, registered", "nvtx2-domain").within(0.4),
        time("NVTX, all attributes", Nvtx, "attributes")
            .beside(HEADER, "header:attributes")
            .beside("nvtx 2.0", "nvtx2-attributes"),
        time("NVTX, formatted", Nvtx, "formatted")
            .beside("floor: core::fmt alone", "format").within(1.3)
            .beside("nvtx 2.0", "nvtx2-formatted")
            .beside("nvtx 1.3", "nvtx1-formatted"),
        time("NVTX, push and pop", Nvtx, "push").beside(HEADER, "header:literal"),
        time("NVTX, mark", Nvtx, "mark")
            .beside(HEADER, "header:mark")
            .beside("nvtx 2.0", "nvtx2-mark"),
        time("NVTX, start/end", Nvtx, "start")
            .beside(HEADER, "header:start")
            .beside("nvtx 2.0", "nvtx2-start"),
        time("NVTX, span under init()", Nvtx, "init")
            .beside_alone("floor: empty layer", "empty-layer").within(0.4),
        time("NVTX, span with a payload", Nvtx, "init-payload").beside("plain span", "init"),
        time("NVTX, span under layer()", Nvtx, "layer")
            .beside_alone("floor: empty layer", "empty-layer").within(1.3)
            .beside("nvtx 2.0's layer", "nvtx2-layer"),
        time("ROCTX, literal", Roctx, "literal").beside_alone("floor: direct C calls", "roctx:literal"),
        time("NVTX and ROCTX at once", Listener::NvtxAndRoctx, "literal")
            .beside_sum("each alone, added up", [literal(Nvtx), literal(Roctx)]).within(1.2),
        time("an installed annotator", Nobody, "installed")
            .beside_subject("NVTX, literal", literal(Nvtx)).within(2.0),
        time("Nsight Systems, literal", Nsys, "literal").beside(HEADER, "header:literal"),
    ]
}

#[rustfmt::skip]
fn recording() -> Vec<Case> {
    let nvtx = Subject { name: "literal", listener: Nvtx, quantity: Quantity::Time };
    vec![
        time("recorder, literal", Recorder, "literal")
            .beside_alone("floor: two clock reads", "two-clocks").within(2.0)
            .beside_alone("puffin, to memory", "puffin").within(1.0)
            .beside_alone("fastrace, to memory", "fastrace").within(1.0)
            .beside_alone("tracy-client, to memory", "tracy").within(1.0),
        time("recorder, totals only", Listener::Totals, "literal")
            .beside_alone("floor: two clock reads", "two-clocks").within(2.0),
        time("recorder, flight recorder", Listener::FlightRecorder, "literal")
            .beside_alone("floor: two clock reads", "two-clocks").within(2.5),
        time("recorder, on standby", Listener::Standby, "literal")
            .beside_subject("NVTX, literal", nvtx).within(1.2),
        time("recorder, formatted", Recorder, "formatted").beside("literal", "literal"),
        time("recorder, span under init()", Recorder, "init")
            .beside_alone("tracing-chrome, unflushed", "tracing-chrome"),
        time("recorder, span with two fields", Recorder, "init-fields")
            .beside_alone("floor: empty layer", "empty-layer").within(1.5)
            .beside("range! with those fields", "fields")
            .beside("that span under layer()", "layer-fields"),
        case("recorder, trace size", Quantity::TraceBytes, Recorder, "literal").at_most(40.0),
    ]
}

#[rustfmt::skip]
fn other_sources() -> Vec<Case> {
    let under_nsys = Subject { name: "header:literal", listener: Nsys, quantity: Quantity::Time };
    let mpi = |title, listener, name| case(title, Quantity::MpiAdded, listener, name);
    let clocks = Subject { name: "two-clocks", listener: Nobody, quantity: Quantity::Time };
    // These budgets are nanoseconds on a machine where two clock reads take 23.
    let recorded = |title, name, budget: f64| {
        mpi(title, Recorder, name).beside_subject("floor: two clock reads", clocks).within(budget / 23.0)
    };
    vec![
        time("C API, idle", Nobody, "library:literal").beside(HEADER, "header:literal").within(3.0),
        time("C API, NVTX", Nvtx, "library:literal").beside(HEADER, "header:literal").within(4.0),
        time("NVTX program, recorded", NvtxToRecorder, "header:literal")
            .beside_subject("under Nsight Systems", under_nsys).within(0.25),
        mpi("MPI ping-pong, added idle", Nobody, "ping-pong").at_most(10.0),
        recorded("MPI ping-pong, added recording", "ping-pong", 130.0),
        mpi("MPI message to self, added idle", Nobody, "message").at_most(10.0),
        recorded("MPI message to self, added recording", "message", 130.0),
        mpi("MPI message to self, added on standby", Listener::Standby, "message")
            .beside_subject("floor: two clock reads", clocks),
        mpi("MPI self-broadcast, added idle", Nobody, "broadcast").at_most(10.0),
        recorded("MPI self-broadcast, added recording", "broadcast", 100.0),
    ]
}

fn threads() -> Vec<Case> {
    // Two hardware threads of one core slow each other, whatever they run.
    let threads = num_cpus::get_physical().min(num_cpus::get()).min(16);
    if threads == 1 {
        return Vec::new();
    }
    let scaling = |title: &str, listener, name| {
        let one = Subject { name, listener, quantity: Quantity::Threads(1) };
        case(&format!("{threads} threads: {title}"), Quantity::Threads(threads), listener, name)
            .beside_subject("one thread", one)
    };
    vec![
        scaling("idle", Nobody, "literal").within(1.3),
        scaling("NVTX, literal", Nvtx, "literal").within(1.3),
        scaling("NVTX, formatted", Nvtx, "formatted").within(1.3),
        scaling("NVTX, span under init()", Nvtx, "init").within(1.3),
        scaling("NVTX, span with a payload", Nvtx, "init-payload").within(1.3),
        // The registry does not scale, so this is held against an empty layer on as many threads.
        scaling("NVTX, span under layer()", Nvtx, "layer")
            .beside_alone("floor: empty layer", "empty-layer")
            .within(1.3),
        scaling("recorder, span with two fields", Recorder, "init-fields").within(2.0),
        scaling("recorder", Recorder, "literal").within(2.0),
        scaling("recorder, flight recorder", Listener::FlightRecorder, "literal").within(2.0),
        scaling("recorder, totals only", Listener::Totals, "literal").within(1.3),
        // These share nothing, so they show what the machine itself loses.
        scaling("floor, core::fmt alone", Nobody, "format"),
        scaling("floor, empty layer", Nobody, "empty-layer"),
    ]
}

/// Instruction limits other than the first four are a little above today's counts, to catch a
/// path that grows.
#[rustfmt::skip]
fn exact() -> Vec<Case> {
    let count = |title, listener, name| case(title, Quantity::Instructions, listener, name);
    vec![
        count("instructions: no backend", NoBackend, "attributes").at_most(0.0),
        count("instructions: idle, literal", Nobody, "literal").at_most(8.0),
        count("instructions: idle, formatted", Nobody, "formatted").at_most(8.0),
        count("instructions: NVTX, literal", Nvtx, "literal").at_most(90.0),
        count("instructions: NVTX, all attributes", Nvtx, "attributes").at_most(225.0),
        count("instructions: NVTX, formatted", Nvtx, "formatted").at_most(460.0),
        count("instructions: ROCTX, literal", Roctx, "literal").at_most(120.0),
        count("instructions: installed annotator", Nobody, "installed").at_most(180.0),
        count("instructions: recorder, two fields", Recorder, "fields").at_most(480.0),
        count("instructions: NVTX, span under init()", Nvtx, "init").at_most(350.0),
        count("instructions: recorder, literal", Recorder, "literal").at_most(280.0),
        count("instructions: C API, NVTX", Nvtx, "library:literal").at_most(165.0),
        // With a timeline, the count would depend on the time between events, which valgrind stretches.
        count("instructions: MPI message in 3 calls, totals", Listener::Totals, "calls:message").at_most(1950.0),
        case("start-up, nobody listening", Quantity::FirstCall, Nobody, "literal")
            .beside(HEADER, "header:literal"),
        case("code per call site, literal", Quantity::CodeBytes, Nobody, "literal")
            .beside("nvtx 2.0", "nvtx2-literal")
            .beside("tracing span", "no-subscriber"),
        case("code per call site, formatted", Quantity::CodeBytes, Nobody, "formatted")
            .beside("literal", "literal"),
        case("cold build, NVTX", Quantity::BuildTime, Nobody, "rangemark")
            .beside("nvtx 2.0", "nvtx"),
    ]
}
