//! `run --torch`, and annotations under `torch.compile`, with the real PyTorch on the CPU.

use std::fs;
use std::process::Command;

use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Scenario, build, cli, prefix};
use serde_json::Value;

use super::{python, script};

/// Trains with and without `--torch`, and gives the report once the results have proved equal.
fn train(way: &str) -> Value {
    let mut program = script("torch-python", &format!("torch_user.py {way}"));
    let scenario = || Scenario::new().env("GLOO_SOCKET_IFNAME", "lo");
    let profiled = scenario().command(&mut prefix::run("--torch", &program));
    assert_eq!(profiled.stdout, scenario().command(&mut program).stdout);
    assert!(
        !profiled.stderr.contains("rangemark: ") && !profiled.stderr.contains("Warning"),
        "{}",
        profiled.stderr
    );
    cli::report(&profiled.directory.path().join("trace.pftrace"), &[])
}

#[test]
#[ignore = "needs torch"]
fn an_unchanged_program_shows_its_modules_forward_and_backward_and_its_steps() {
    let report = train("plain");
    let mut rows = cli::sorted_rows(&report, "ranges", &["path", "count"]);
    rows.retain(|row| !row.starts_with("Net (no grad)/"));
    let model = [
        "Net 12",
        "Net/head (Sequential) 12",
        "Net/head (Sequential)/0 (Linear) 12",
        "Net/head (Sequential)/1 (Linear) 12",
        "Net/layers.# (Block) 36",
        "Net/layers.# (Block)/act (ReLU) 36",
        "Net/layers.# (Block)/dense (Linear) 36",
        "Net/mixer (Mixer) 12",
    ];
    let others = [
        "DataLoader 12",
        "DataLoader end 3",
        "DataLoader start 3",
        "Net (no grad) 3",
        "SGD.step 12",
        "backward 12",
    ];
    let mut expected = Vec::from_iter(model.iter().chain(&others).map(ToString::to_string));
    expected.extend(model.map(|row| format!("backward/{row}")));
    expected.sort();
    assert_eq!(rows, expected);
    assert!(cli::figure(&report, "backward/Net/mixer (Mixer)", "min_ns") >= 2e7);
    assert_eq!(report["steps"]["name"], "DataLoader, Net, backward, SGD.step");
    assert_eq!(report["steps"]["count"], 12);
}

#[test]
#[ignore = "needs torch"]
fn results_are_the_same_under_ddp() {
    let report = train("ddp");
    let path = "backward/DistributedDataParallel/module (Net)/mixer (Mixer)";
    assert_eq!(cli::figure(&report, path, "count"), 12.0);
}

#[test]
#[ignore = "needs torch"]
fn results_are_the_same_and_no_graph_breaks_under_compile() {
    let report = train("compile");
    assert_eq!(cli::figure(&report, "Net (compiled)", "count"), 12.0);
    assert_eq!(cli::figure(&report, "backward/Net (compiled)", "count"), 12.0);
}

#[test]
#[ignore = "needs torch"]
fn annotations_break_no_graph() {
    let run = Scenario::new().command(&mut script("torch-python", "torch_compiled.py torch-first"));
    assert_eq!((&*run.stdout, &*run.stderr), ("1\n", ""));
    let recorded =
        Recorded::by(recording::scenario(), &mut script("torch-python", "torch_compiled.py"));
    assert_eq!((&*recorded.run.stdout, &*recorded.run.stderr), ("1\n", ""));
    assert_eq!(recorded.sorted_ranges(&[], &["path", "count"]), ["outer 3"]);
}

#[test]
#[ignore = "needs torch"]
fn annotate_does_the_same_from_inside_for_a_vendors_tool() {
    let code = "import rangemark, torch\n\
                model = torch.nn.Sequential(torch.nn.Linear(1, 1))\n\
                optimizer = torch.optim.SGD(model.parameters())\n\
                rangemark.torch.annotate(); rangemark.torch.annotate()\n\
                loss = model(torch.ones(1))\n\
                torch.autograd.grad(loss, model[0].bias, retain_graph=True)\n\
                loss.backward(); optimizer.step()";
    let run = Scenario::new().roctx().command(python("torch-python").args(["-c", code]));
    let forward = "push Sequential, push 0 (Linear), pop, pop";
    let events = run.events("roctx").join(", ");
    assert!(events.starts_with(&format!("{forward}, push backward, {forward}, ")), "{events}");
    assert!(
        events.ends_with(&format!("pop, push backward, {forward}, pop, push SGD.step, pop")),
        "{events}"
    );
    run.assert_warnings(&[]);
}

#[test]
fn a_process_without_torch_loads_nothing_and_keeps_its_own_sitecustomize() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("sitecustomize.py"), "own = True").unwrap();
    let code = "import sys, sitecustomize; print(sitecustomize.own, sys.path, sorted(sys.modules))";
    let mut program = Command::new("python3");
    program.args(["-B", "-c", code]);
    let run = Scenario::new()
        .env("PYTHONPATH", directory.path())
        .command(&mut prefix::run("--torch", &program));
    assert_eq!(run.stdout, build::output(program.env("PYTHONPATH", directory.path())));
    assert!(run.stderr.contains("must call PyTorch modules"), "{}", run.stderr);
}
