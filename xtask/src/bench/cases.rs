//! What is measured, what it is compared with, and the limits.
//!
//! A *target* is what tuning aims at, and missing it is only reported. A *gate* fails the command,
//! so it must hold on any ordinary machine. Only two kinds of row have one: instruction counts, with
//! 15% of room, and times against a peer that have at least 30% of room on every machine tried.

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
            && matches!(
                self.name,
                "literal"
                    | "formatted"
                    | "init"
                    | "library:literal"
                    | "languages:cpp"
                    | "languages:fortran"
            )
    }
}

/// Its limits are ratios to the others. With no others, they are in the case's own unit.
pub(super) struct Comparison {
    pub(super) label: &'static str,
    /// What ours is compared with is the sum of these.
    pub(super) others: Vec<Subject>,
    pub(super) target: Option<f64>,
    pub(super) gate: Option<f64>,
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
        self.comparisons.push(Comparison {
            label,
            others: others.into(),
            target: None,
            gate: None,
        });
        self
    }

    /// Compares with a subject that needs no listener.
    fn beside_alone(self, label: &'static str, name: &'static str) -> Self {
        let other = Subject { name, listener: Nobody, ..self.ours };
        self.beside_subject(label, other)
    }

    /// Adds a row that has only our own figure.
    fn alone(self) -> Self {
        self.beside_sum("", [])
    }

    /// Sets the target of the latest comparison.
    fn target(mut self, limit: f64) -> Self {
        self.comparisons.last_mut().expect("a comparison").target = Some(limit);
        self
    }

    /// Sets the gate of the latest comparison.
    fn gate(mut self, limit: f64) -> Self {
        self.comparisons.last_mut().expect("a comparison").gate = Some(limit);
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
            .beside("floor: empty loop", "empty"),
        time("idle, literal", Nobody, "literal")
            .beside(HEADER, "header:literal")
            .beside("nvtx 2.0", "nvtx2-literal").gate(0.25)
            .beside("nvtx 1.3", "nvtx1-literal")
            .beside("floor: empty loop", "empty"),
        time("idle, formatted", Nobody, "formatted")
            .beside("NVIDIA's C header, literal", "header:literal")
            .beside("nvtx 2.0", "nvtx2-formatted")
            .beside("nvtx 1.3", "nvtx1-formatted"),
        time("idle, tracing span", Nobody, "init")
            .beside("floor: no subscriber", "no-subscriber")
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
            .beside(HEADER, "header:literal")
            .beside("nvtx 2.0", "nvtx2-literal").target(0.5).gate(1.0)
            .beside("nvtx 1.3", "nvtx1-literal")
            .beside("floor: header behind calls", "header:wrapped"),
        time("NVTX, two nested", Nvtx, "nested").beside(HEADER, "header:nested"),
        time("NVTX, literal in a domain", Nvtx, "domain")
            .beside(HEADER, "header:literal")
            .beside("nvtx 2.0, registered", "nvtx2-domain").target(0.5).gate(1.0),
        time("NVTX, all attributes", Nvtx, "attributes")
            .beside(HEADER, "header:attributes")
            .beside("nvtx 2.0", "nvtx2-attributes"),
        time("NVTX, formatted", Nvtx, "formatted")
            .beside("floor: core::fmt alone", "format")
            .beside("nvtx 2.0", "nvtx2-formatted").target(0.5)
            .beside("nvtx 1.3", "nvtx1-formatted"),
        time("NVTX, push and pop", Nvtx, "push").beside(HEADER, "header:literal"),
        time("NVTX, mark", Nvtx, "mark")
            .beside(HEADER, "header:mark")
            .beside("nvtx 2.0", "nvtx2-mark").target(1.0),
        time("NVTX, start/end", Nvtx, "start")
            .beside(HEADER, "header:start")
            .beside("nvtx 2.0", "nvtx2-start").target(0.5),
        time("NVTX, span under init()", Nvtx, "init")
            .beside_alone("floor: empty layer", "empty-layer").target(0.5),
        time("NVTX, span with a payload", Nvtx, "init-payload").beside("plain span", "init"),
        time("NVTX, span under layer()", Nvtx, "layer")
            .beside_alone("floor: empty layer", "empty-layer")
            .beside("nvtx 2.0's layer", "nvtx2-layer").gate(0.5),
        time("ROCTX, literal", Roctx, "literal").beside_alone("floor: direct C calls", "roctx:literal"),
        time("NVTX and ROCTX at once", Listener::NvtxAndRoctx, "literal")
            .beside_sum("each alone, added up", [literal(Nvtx), literal(Roctx)]),
        time("an installed annotator", Nobody, "installed")
            .beside_subject("NVTX, literal", literal(Nvtx)),
        time("Nsight Systems, literal", Nsys, "literal").beside(HEADER, "header:literal"),
    ]
}

#[rustfmt::skip]
fn recording() -> Vec<Case> {
    let nvtx = Subject { name: "literal", listener: Nvtx, quantity: Quantity::Time };
    vec![
        time("recorder, literal", Recorder, "literal")
            .beside_alone("floor: two clock reads", "two-clocks").target(1.75)
            .beside_alone("puffin, to memory", "puffin").target(0.5)
            .beside_alone("fastrace, to memory", "fastrace").target(0.5)
            .beside_alone("tracy-client, to memory", "tracy").target(1.0),
        time("recorder, events 50 us apart", Recorder, "spaced")
            .beside("tight loop", "literal").target(1.3),
        time("recorder, on the 200th thread", Recorder, "200th-thread")
            .beside("first thread", "literal").target(1.3),
        time("recorder, totals only", Listener::Totals, "literal")
            .beside_alone("floor: two clock reads", "two-clocks"),
        time("recorder, flight recorder", Listener::FlightRecorder, "literal")
            .beside_alone("floor: two clock reads", "two-clocks"),
        time("recorder, on standby", Listener::Standby, "literal")
            .beside_subject("NVTX, literal", nvtx),
        time("recorder, formatted", Recorder, "formatted").beside("literal", "literal"),
        time("recorder, a text field", Recorder, "text-field").beside("two numbers", "fields"),
        time("recorder, mark", Recorder, "mark").beside("literal", "literal"),
        time("recorder, counter", Recorder, "counter").beside("literal", "literal"),
        time("recorder, start/end", Recorder, "start").beside("literal", "literal"),
        time("recorder, #[annotate]", Recorder, "annotate").beside("literal", "literal"),
        time("recorder, span under init()", Recorder, "init")
            .beside_alone("tracing-chrome, unflushed", "tracing-chrome").gate(0.5),
        time("recorder, async call of three polls, with a field", Recorder, "init-async")
            .beside_alone("tracing-chrome, async style", "tracing-chrome-async").target(0.2),
        time("recorder, span with two fields", Recorder, "init-fields")
            .beside_alone("floor: empty layer", "empty-layer")
            .beside("range! with those fields", "fields")
            .beside("that span under layer()", "layer-fields"),
        case("recorder, trace size", Quantity::TraceBytes, Recorder, "literal").alone(),
    ]
}

#[rustfmt::skip]
fn other_sources() -> Vec<Case> {
    let under_nsys = Subject { name: "header:literal", listener: Nsys, quantity: Quantity::Time };
    let mpi = |title, listener, name| case(title, Quantity::MpiAdded, listener, name);
    let clocks = Subject { name: "two-clocks", listener: Nobody, quantity: Quantity::Time };
    let recorded = |title, name| mpi(title, Recorder, name).beside_subject("floor: two clock reads", clocks);
    vec![
        time("C API, idle", Nobody, "library:literal").beside(HEADER, "header:literal"),
        time("C API, NVTX", Nvtx, "library:literal").beside(HEADER, "header:literal"),
        time("C API, recorder", Recorder, "library:literal").beside("Rust", "literal"),
        time("C++, idle", Nobody, "languages:cpp").beside(HEADER, "header:literal"),
        time("C++, recorder", Recorder, "languages:cpp").beside("Rust", "literal"),
        time("Fortran, idle", Nobody, "languages:fortran").beside(HEADER, "header:literal"),
        time("Fortran, recorder", Recorder, "languages:fortran").beside("Rust", "literal"),
        time("NVTX program, recorded", NvtxToRecorder, "header:literal")
            .beside_subject("under Nsight Systems", under_nsys).gate(0.75),
        mpi("MPI ping-pong, added idle", Nobody, "ping-pong").alone(),
        recorded("MPI ping-pong, added recording", "ping-pong").target(8.0),
        mpi("MPI message to self, added idle", Nobody, "message").alone(),
        recorded("MPI message to self, added recording", "message").target(8.0),
        mpi("MPI message to self, added on standby", Listener::Standby, "message")
            .beside_subject("floor: two clock reads", clocks),
        mpi("MPI self-broadcast, added idle", Nobody, "broadcast").alone(),
        recorded("MPI self-broadcast, added recording", "broadcast"),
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
        scaling("idle", Nobody, "literal"),
        scaling("NVTX, literal", Nvtx, "literal"),
        scaling("NVTX, formatted", Nvtx, "formatted"),
        scaling("NVTX, span under init()", Nvtx, "init"),
        scaling("NVTX, span with a payload", Nvtx, "init-payload"),
        // The registry does not scale, so this is held against an empty layer on as many threads.
        scaling("NVTX, span under layer()", Nvtx, "layer")
            .beside_alone("floor: empty layer", "empty-layer"),
        scaling("recorder, span with two fields", Recorder, "init-fields"),
        scaling("recorder", Recorder, "literal"),
        scaling("recorder, flight recorder", Listener::FlightRecorder, "literal"),
        scaling("recorder, totals only", Listener::Totals, "literal"),
        // These share nothing, so they show what the machine itself loses.
        scaling("floor, core::fmt alone", Nobody, "format"),
        scaling("floor, empty layer", Nobody, "empty-layer"),
    ]
}

/// The last argument of each `count` is what the path takes today. Update it when the path changes.
#[rustfmt::skip]
fn exact() -> Vec<Case> {
    let gated = |title, listener, name, limit| {
        case(title, Quantity::Instructions, listener, name).alone().gate(limit)
    };
    let count = |title, listener, name, today: f64| gated(title, listener, name, (1.15 * today).ceil());
    vec![
        gated("instructions: no backend", NoBackend, "attributes", 0.0),
        gated("instructions: idle, literal", Nobody, "literal", 8.0),
        gated("instructions: idle, formatted", Nobody, "formatted", 8.0),
        count("instructions: NVTX, literal", Nvtx, "literal", 156.0),
        count("instructions: NVTX, all attributes", Nvtx, "attributes", 336.0),
        count("instructions: NVTX, formatted", Nvtx, "formatted", 583.0),
        count("instructions: ROCTX, literal", Roctx, "literal", 136.0),
        count("instructions: installed annotator", Nobody, "installed", 150.0),
        count("instructions: recorder, two fields", Recorder, "fields", 1188.0),
        count("instructions: NVTX, span under init()", Nvtx, "init", 450.0),
        count("instructions: recorder, literal", Recorder, "literal", 471.0),
        count("instructions: C API, NVTX", Nvtx, "library:literal", 408.0),
        count("instructions: MPI message in 3 calls, totals", Listener::Totals, "calls:message", 5738.0),
        case("start-up, nobody listening", Quantity::FirstCall, Nobody, "literal")
            .beside(HEADER, "header:literal").target(3.0),
        case("code per call site, literal", Quantity::CodeBytes, Nobody, "literal")
            .beside("nvtx 2.0", "nvtx2-literal")
            .beside("tracing span", "no-subscriber"),
        case("code per call site, formatted", Quantity::CodeBytes, Nobody, "formatted")
            .beside("literal", "literal"),
        case("cold build, NVTX", Quantity::BuildTime, Nobody, "rangemark")
            .beside("nvtx 2.0", "nvtx"),
    ]
}
