//! What to tell a user who did not get what they wanted.

use std::path::PathBuf;

use rangemark_profile::{Profile, keys};

use super::options::Run;
use super::programs;
use crate::output::warn;
use crate::places;
use crate::text::quoted;
use crate::tools::{self, Library, NVTX_TOOL, OLD_KOKKOS_TOOL, setting};

/// Why nothing was recorded. A process that `left_a_file` had its recorder on.
pub(super) fn why_nothing(options: &Run, left_a_file: bool) -> String {
    let value = |variable| setting(variable).map(|value| value.to_string_lossy().into_owned());
    if let Some(choice) = value("RANGEMARK").filter(|choice| !left_a_file && omits_recorder(choice))
    {
        return format!("RANGEMARK={choice} leaves the recorder off.");
    }
    for (variable, what) in [("RANGEMARK_FILTER", "domain"), ("RANGEMARK_SPANS", "span")] {
        if let Some(filter) = value(variable) {
            return format!("{variable}={filter} may drop every {what}.");
        }
    }
    let is_on = |text: String| {
        let word = text.trim().trim_matches(['"', '\'']).trim().to_lowercase();
        ["1", "true", "yes", "on"].contains(&&*word)
    };
    let is_on_standby = options.standby || value("RANGEMARK_STANDBY").is_some_and(is_on);
    let kokkos = kokkos();
    let reasons = [
        (is_on_standby, "On standby, only a capture window is recorded."),
        (options.cuda, cuda()),
        (options.mpi, "The program must call MPI, and link it as a shared library."),
        (options.kokkos, &kokkos),
        (options.nvtx, "The program must make NVTX calls."),
        (
            options.torch,
            "The program must call PyTorch modules, in CPython 3.10 or later, with no -I, -E or -S.",
        ),
        (options.roctx, "The program must call ROCTX, and link it as a shared library."),
    ];
    let asked = reasons.iter().filter(|reason| reason.0).map(|reason| reason.1.to_owned());
    let (asked, flags) = (Vec::from_iter(asked), missing_flags(options));
    if !asked.is_empty() || (flags.is_some() && !left_a_file) {
        return Vec::from_iter(flags.into_iter().chain(asked)).join(" ");
    }
    let has_recorder = || {
        let files = programs::named_by(&options.command, "rangemark");
        files.iter().any(|file| programs::holds(file, "RANGEMARK_TRACE_LIMIT"))
    };
    let cause = match left_a_file || has_recorder() {
        true => {
            "The program has the recorder, but no annotation reached it: none ran, or all were \
             paused. Spans of `tracing` need rangemark_tracing::init() or layer(), and must pass \
             the subscriber's filter."
        }
        false => {
            "Either the program reached no annotation, or it was built without rangemark's \
             `recorder` feature."
        }
    };
    format!(
        "{cause} RANGEMARK_LOG=1 makes it say what it has. For a program that uses MPI, Kokkos, \
         NVTX, ROCTX, CUDA or PyTorch, add --mpi, --kokkos, --nvtx, --roctx, --cuda or --torch."
    )
}

/// Names the flags that would record what the command's programs and Python scripts are seen to use.
fn missing_flags(options: &Run) -> Option<String> {
    let sources: [(_, _, _, &[&str]); _] = [
        (options.mpi, "MPI", "--mpi", &["\0MPI_Init", "\0mpi_init_", "mpi4py"]),
        (options.kokkos, "Kokkos", "--kokkos", &[OLD_KOKKOS_TOOL, "kokkoscore.so"]),
        (options.nvtx, "NVTX", "--nvtx", &[NVTX_TOOL, "libnvToolsExt.so", "import nvtx"]),
        (options.roctx, "ROCTX", "--roctx", &["roctxRangePushA"]),
        (
            options.cuda,
            "CUDA",
            "--cuda",
            &["__cudaRegisterFatBinary", "libcudart.so", "import cupy"],
        ),
        (options.torch, "PyTorch", "--torch", &["import torch", "from torch"]),
    ];
    let mut files = programs::named_by(&options.command, "kokkos");
    let words = options.command.iter().map(PathBuf::from);
    files.extend(words.filter(|word| word.extension().is_some_and(|end| end == "py")));
    // A program with the recorder needs no flag for its own ranges, whatever other backends it has.
    files.retain(|file| !programs::holds(file, "RANGEMARK_TRACE_LIMIT"));
    let is_used =
        |signs: &[&str]| signs.iter().any(|sign| files.iter().any(|it| programs::holds(it, sign)));
    let missing = sources.into_iter().filter(|(is_given, .., signs)| !is_given && is_used(signs));
    let (names, flags): (Vec<_>, Vec<_>) = missing.map(|(_, name, flag, _)| (name, flag)).unzip();
    (!names.is_empty()).then(|| {
        format!("The program seems to use {}: add {}.", names.join(" and "), flags.join(" "))
    })
}

/// Whether this value of `RANGEMARK` leaves the recorder off. A word that is not listed here turns
/// it on, or is not understood and leaves it on.
fn omits_recorder(choice: &str) -> bool {
    let others = "off 0 false no noop nvtx nvtx-sdk roctx itt caliper kokkos custom";
    let is_other = |word: &str| others.split(' ').any(|other| other.eq_ignore_ascii_case(word));
    let mut words = choice.split([',', ' ']).filter(|word| !word.is_empty()).peekable();
    words.peek().is_some() && words.all(is_other)
}

fn cuda() -> &'static str {
    match places::library(&["libcuda.so"]) {
        Some(_) => "The program must use CUDA.",
        None => "This machine has no CUDA driver (libcuda.so.1).",
    }
}

fn kokkos() -> String {
    let library = tools::find(Library::Main).unwrap_or_default();
    format!(
        "The program must initialise a Kokkos that was built with libdl. If that is older than \
         3.7, also set {OLD_KOKKOS_TOOL}={}.",
        quoted(&library.to_string_lossy())
    )
}

/// Warns of what a trace lacks, though the program may have had it.
pub(super) fn on_gaps(options: &Run, profile: &Profile) {
    let has = |prefix: &str| {
        let mut keys = profile.processes.iter().flat_map(|process| process.metadata.keys());
        keys.any(|key| key.starts_with(prefix))
    };
    if !options.cuda && has(keys::CUDA) && !has(keys::CUPTI) {
        warn(
            "the program used CUDA, and these times are the host's: a range that launches work \
             may end before the GPU begins it. For the GPU's times, add --cuda",
        );
    }
    // If the program did load the driver, then librangemark or `run` has said what went wrong.
    if options.cuda && !has(keys::CUDA) {
        warn(format_args!("no GPU work was recorded. {}", cuda()));
    }
    if options.kokkos && !has("Kokkos") {
        warn(format_args!("no Kokkos events were recorded. {}", kokkos()));
    }
}
