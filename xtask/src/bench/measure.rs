//! Measures one subject once, in a process of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::cases::{Listener, Quantity, Subject};
use crate::install;
use crate::shell::{self, Run, cargo, command};

pub(super) struct Bench {
    /// Holds the built programs.
    pub(super) directory: PathBuf,
    pub(super) quick: bool,
}

impl Bench {
    /// Gives nanoseconds, instructions or bytes.
    pub(super) fn measure(&self, subject: Subject) -> Result<f64> {
        fs::create_dir_all(self.scratch())?;
        let figure = match subject.quantity {
            Quantity::Time => self.time(subject, None),
            Quantity::Threads(threads) => self.time(subject, Some(threads)),
            Quantity::Instructions => self.added_instructions(subject),
            Quantity::TraceBytes => self.trace_bytes(subject),
            Quantity::CodeBytes => self.printed(subject, "size"),
            Quantity::FirstCall => self.first_call(subject),
            Quantity::MpiAdded => self.mpi_added(subject),
            Quantity::BuildTime => self.build_time(subject.name),
        };
        fs::remove_dir_all(self.scratch())?;
        figure.with_context(|| format!("cannot measure {subject:?}"))
    }

    fn scratch(&self) -> PathBuf {
        self.directory.join("scratch")
    }

    /// Runs `program` with `listener`, under the command `wrapper` unless that is empty.
    fn command(&self, wrapper: &str, program: &str, listener: Listener) -> Command {
        let suffix = if listener == Listener::NoBackend { "-no-backend" } else { "" };
        let nsys = "nsys profile --trace=nvtx --sample=none --cpuctxsw=none";
        let mut process = command("env");
        process.args(if listener == Listener::Nsys { nsys } else { wrapper }.split_whitespace());
        process.arg(self.directory.join(format!("{program}{suffix}"))).current_dir(self.scratch());

        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RANGEMARK")) {
            process.env_remove(name);
        }
        let tool = self.directory.join("libnull_tool.so");
        let tool = tool.to_str().unwrap_or_default();
        let librangemark = self.directory.join(install::SONAME);
        let librangemark = librangemark.to_str().unwrap_or_default();
        // A trace that reached its limit would time dropped events.
        let trace = [("RANGEMARK_TRACE", "trace"), ("RANGEMARK_TRACE_LIMIT", "100GB")];
        let roctx = ("RANGEMARK_ROCTX_LIBRARY", tool);
        let nvtx = ("NVTX_INJECTION64_PATH", tool);
        process.envs(match listener {
            Listener::NoBackend | Listener::Nobody | Listener::Nsys => vec![],
            Listener::Nvtx => vec![nvtx],
            Listener::Filtered => vec![nvtx, ("RANGEMARK_FILTER", "-dtFFT")],
            Listener::Claimed => vec![nvtx, ("RAJA_CALIPER", "1")],
            Listener::Roctx => vec![("RANGEMARK", "roctx"), roctx],
            Listener::NvtxAndRoctx => vec![nvtx, ("RANGEMARK", "nvtx,roctx"), roctx],
            Listener::Recorder => trace.into(),
            Listener::Totals => vec![trace[0], ("RANGEMARK_TRACE_KEEP", "totals")],
            Listener::FlightRecorder => {
                vec![trace[0], ("RANGEMARK_TRACE_KEEP", "last"), ("RANGEMARK_TRACE_LIMIT", "50MB")]
            }
            Listener::Standby => vec![trace[0], ("RANGEMARK_STANDBY", "1")],
            Listener::NvtxToRecorder => [&trace[..], &[(nvtx.0, librangemark)]].concat(),
        });
        process
    }

    /// The median of criterion's samples.
    fn time(&self, subject: Subject, threads: Option<usize>) -> Result<f64> {
        // Each sample must be long enough to pay for its share of a trace's growth.
        let (samples, warm_up, seconds) = match subject.name {
            _ if self.quick => ("10", "0.05", "0.2"),
            "spaced" => ("10", "0.2", "20"),
            _ => ("50", "0.2", "1"),
        };
        let mut bench = self.command("", "overhead", subject.listener);
        let (program, name) = subject.program("overhead");
        if program != "overhead" {
            bench.env("PROGRAM", self.directory.join(program));
        }
        bench.env("SUBJECT", name).envs(threads.map(|count| ("THREADS", count.to_string())));
        bench.env("CRITERION_HOME", self.scratch()).args(["--bench", "--noplot"]);
        bench.args(["--sample-size", samples, "--warm-up-time", warm_up]);
        quietly(bench.args(["--measurement-time", seconds]), subject.listener)?;
        let estimates = fs::read(self.scratch().join("overhead/subject/new/estimates.json"))?;
        let estimates: serde_json::Value = serde_json::from_slice(&estimates)?;
        estimates["median"]["point_estimate"].as_f64().context("criterion gave no median")
    }

    /// A process has only one first annotation, so this is the median of several processes.
    fn first_call(&self, subject: Subject) -> Result<f64> {
        let mut times =
            (0..9).map(|_| self.printed(subject, "first")).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2])
    }

    /// Under Open MPI, over shared memory. The program alternates between the two ways itself.
    fn mpi_added(&self, subject: Subject) -> Result<f64> {
        let mpirun = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 \
                      --mca btl self,vader --mca oob_tcp_if_include lo -n 2";
        let mut launch = self.command(mpirun, "pingpong", subject.listener);
        launch
            .args([subject.name, if self.quick { "40" } else { "100" }])
            .env("LD_PRELOAD", self.directory.join("librangemark_mpi.so"));
        let output = quietly(&mut launch, subject.listener)?;
        let has_trace = self.scratch().join("trace").exists();
        ensure!(has_trace == (subject.listener != Listener::Nobody), "the library was not used");
        Ok(output.trim().parse()?)
    }

    /// Less those of the empty loop.
    fn added_instructions(&self, subject: Subject) -> Result<f64> {
        let name = match subject.program("exact").0 {
            "exact" => "empty",
            "calls" => "calls:empty",
            _ => "library:empty",
        };
        let count = self.instructions(subject)?;
        let added = count - self.instructions(Subject { name, ..subject })?;
        // Else a backend that stays off would meet every limit.
        let is_active = subject.listener != Listener::NoBackend && !subject.is_idle();
        ensure!(count > 0.0 && (added > 20.0 || !is_active), "nobody listened");
        Ok(added)
    }

    /// Per turn of the loop: the difference between two lengths leaves out start-up.
    fn instructions(&self, subject: Subject) -> Result<f64> {
        let total = |turns: &str| {
            let callgrind = "valgrind --quiet --tool=callgrind --toggle-collect=main --callgrind-out-file=counts";
            let (program, name) = subject.program("exact");
            let mut program = self.command(callgrind, program, subject.listener);
            quietly(program.args(["repeat", name, turns]), subject.listener)?;
            let counts = fs::read_to_string(self.scratch().join("counts"))?;
            let total = counts.lines().find_map(|line| line.strip_prefix("summary: "));
            anyhow::Ok(total.context("callgrind gave no total")?.parse::<f64>()?)
        };
        Ok(((total("30000")? - total("10000")?) / 2000.0).round() / 10.0)
    }

    fn trace_bytes(&self, subject: Subject) -> Result<f64> {
        const RANGES: u32 = 2_000_000;
        let mut exact = self.command("", "exact", subject.listener);
        quietly(exact.args(["repeat", subject.name, &RANGES.to_string()]), subject.listener)?;
        let trace =
            self.scratch().join("trace").read_dir()?.next().context("there is no trace")??;
        Ok(trace.metadata()?.len() as f64 / f64::from(RANGES))
    }

    fn printed(&self, subject: Subject, what: &str) -> Result<f64> {
        let (program, name) = subject.program("exact");
        Ok(self.command("", program, subject.listener).args([what, name]).read()?.trim().parse()?)
    }

    /// A debug build of an empty crate that depends on `package`, with its sources downloaded.
    fn build_time(&self, package: &str) -> Result<f64> {
        let dependency = match package {
            "rangemark" => format!(
                "{{ path = {:?}, features = ['nvtx'] }}",
                shell::root().join("crates/rangemark")
            ),
            _ => "{ version = '2', default-features = false, features = ['std'] }".into(),
        };
        let project =
            "[workspace]\n[package]\nname = 'cold'\nedition = '2024'\n[lib]\npath = 'lib.rs'";
        fs::write(
            self.scratch().join("Cargo.toml"),
            format!("{project}\n[dependencies]\n{package} = {dependency}"),
        )?;
        fs::write(self.scratch().join("lib.rs"), "")?;
        fs::copy(shell::root().join("Cargo.lock"), self.scratch().join("Cargo.lock"))?;
        cargo("fetch --quiet").current_dir(self.scratch()).read()?;
        let start = Instant::now();
        cargo("build --quiet --target-dir=target").current_dir(self.scratch()).read()?;
        Ok(start.elapsed().as_nanos() as f64)
    }
}

/// Runs to success, and gives stdout. A warning from rangemark is a failure
/// too, as it means that something else was measured.
fn quietly(command: &mut Command, listener: Listener) -> Result<String> {
    let output = command.output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let warned = stderr.contains("rangemark: ") != (listener == Listener::Claimed);
    ensure!(output.status.success() && !warned, "it ended with {}:\n{stderr}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
