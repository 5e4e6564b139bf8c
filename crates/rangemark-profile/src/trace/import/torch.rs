//! What the categories and keys in a trace of `torch.profiler` mean. They are the same on CUDA and on ROCm.

use std::borrow::Cow;

use rangemark_format::{Role, keys};
use serde_json::Value;
use serde_json::value::RawValue;

use super::collector::Facts;
use super::event::{Domain, Event, GPUS, Shape, cut};
use crate::trace::proto::{self, Annotation};

const STEP: &str = "ProfilerStep#";

/// Whether an event is only there for a viewer: an arrow, a range's shadow on a GPU's stream, or the
/// bounds of the profile.
pub(super) fn is_decoration(category: &str, name: &str) -> bool {
    let categories = [
        "ac2g",
        "fwdbwd",
        "async_cpu_to_gpu",
        "async_gpu",
        "gpu_user_annotation",
        "cuda_sync",
        "overhead",
    ];
    categories.contains(&category)
        || (category == "Trace" && name.starts_with("PyTorch Profiler"))
        || ["Record Window End", "Iteration Start: PyTorch Profiler"].contains(&name)
}

/// Whether an argument only ties the profiler's own records together.
pub(super) fn is_bookkeeping(key: &str) -> bool {
    let ids = [
        "External id",
        "Ev Idx",
        "Record function id",
        "Python id",
        "Python parent id",
        "Python module id",
    ];
    ids.contains(&key) || ["Fwd thread id", "cbid", "cid", "correlation"].contains(&key)
}

/// Gives `event` what its `category` implies, and says whether its arguments are of use as fields.
pub(super) fn interpret<'a>(
    category: &str,
    argument: &dyn Fn(&str) -> Option<Cow<'a, str>>,
    event: &mut Event,
    facts: &mut Facts,
) -> bool {
    let number = |key| argument(key).and_then(|value| value.parse::<u64>().ok());
    let work = match category {
        _ if event.shape() != Shape::Whole => return true,
        "kernel" | "Kernel" => Role::Kernel,
        "gpu_memcpy" | "Memcpy" => Role::Copy,
        "gpu_memset" | "Memset" => Role::Set,
        "cuda_runtime" | "cuda_driver" | "Runtime" => {
            number("correlation").inspect(|&id| runtime_call(id, event, facts));
            return true;
        }
        "python_function" => {
            event.set_domain(Domain::Python);
            return true;
        }
        _ => {
            if let Some(Ok(step)) = event.name.strip_prefix(STEP).map(str::parse) {
                (event.name, event.role) = (STEP.to_owned(), Role::Step as u32);
                event.add_field(
                    "step",
                    Annotation { unsigned: Some(step), ..Annotation::default() },
                );
            }
            return true;
        }
    };
    // Other writers may have such categories too.
    let Some((id, device)) = number("correlation").zip(number("device")) else { return true };
    event.set_shape(Shape::Work);
    (event.process, event.thread) = (GPUS, number("stream").unwrap_or(0) as u32);
    (event.role, event.id, event.device) = (work as u32, id, device as u32);
    if work != Role::Kernel {
        let unsigned = Some(number("bytes").unwrap_or(0));
        event.fields.push(Annotation { name: proto::PAYLOAD, unsigned, ..Annotation::default() });
    }
    if event.name.starts_with("Memcpy") && event.name.contains("Pageable") {
        event.add_field(keys::PAGEABLE, Annotation { flag: Some(true), ..Annotation::default() });
    }
    false
}

/// A call of CUDA or HIP, which may launch the work that has this `id`.
fn runtime_call(id: u64, event: &mut Event, facts: &mut Facts) {
    let has = |word| event.name.contains(word);
    let launches = match () {
        _ if has("Launch") && !has("HostFunc") => Some(Role::Kernel),
        _ if has("Memcpy") => Some(Role::Copy),
        _ => has("Memset").then_some(Role::Set),
    };
    let waits = has("Synchronize") || has("Memcpy");
    event.set_domain(if event.name.starts_with("hip") { Domain::Hip } else { Domain::Cuda });
    (event.id, event.launches) = (id, launches.map_or(0, |role| role as u32));
    event.role = if waits { Role::DeviceWait as u32 } else { 0 };
    facts.launcher.get_or_insert(event.process);
}

/// Takes in a value that stands beside the events.
pub(super) fn note(key: &str, written: &RawValue, facts: &mut Facts) {
    let value = || serde_json::from_str::<Value>(written.get()).unwrap_or_default();
    match key {
        "baseTimeNanoseconds" => facts.base = value().as_i64().unwrap_or(0),
        "host_name" => facts.host = cut(value().as_str().unwrap_or_default(), 256),
        // A few ranks are all that people keep of a large job, so its size marks no gap.
        "distributedInfo" => {
            for (ours, theirs) in [(keys::RANK, "rank"), ("world_size", "world_size")] {
                value()[theirs]
                    .as_u64()
                    .inspect(|number| facts.note(ours.to_owned(), &number.to_string()));
            }
        }
        "deviceProperties" => {
            for device in value().as_array().into_iter().flatten() {
                if let Some((id, name)) = device["id"].as_u64().zip(device["name"].as_str()) {
                    facts.note(format!("{}{id}", keys::CUDA_DEVICE), name);
                }
            }
        }
        _ => {}
    }
}
