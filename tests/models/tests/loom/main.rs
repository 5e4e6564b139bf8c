//! Runs the gate, the once-cells and the free list in each order that a weakly ordered processor
//! allows.
//!
//! These are the product's own files. They know nothing of loom: this crate stands in for `std` and
//! `core`, and gives them loom's atomics. Each model is also run with every ordering made
//! `Relaxed`, and must then fail, which shows that it tests the orderings.
#![no_std]
#![allow(dead_code, unreachable_pub, missing_debug_implementations, reason = "it is not all used")]

extern crate self as core;
extern crate self as std;
extern crate std as real;

mod free_list_models;
mod gate_models;
mod once_models;
mod shim;

#[path = "../../../../crates/rangemark-os/src/free_list.rs"]
mod free_list;
#[path = "../../../../crates/rangemark/src/engine/gate.rs"]
mod gate;
#[path = "../../../../crates/rangemark-os/src/lock.rs"]
mod lock;
#[path = "../../../../crates/rangemark-os/src/once.rs"]
mod once;
#[path = "../../../../crates/rangemark/src/backend/set.rs"]
pub(crate) mod set;

use real::{iter, marker, num, ops, ptr};

use self::shim::{process, sync, thread, time};

// What those files use of the rest of their crates.

mod backend {
    pub(crate) use crate::set;
}

mod model {
    pub(crate) mod annotator {
        pub(crate) const MAX_INSTALLED: usize = 16;
    }

    pub(crate) mod builtins {
        pub(crate) const MAX_BUILTINS: usize = 8;

        pub(crate) trait Builtin {
            const INDEX: usize;
        }
    }
}

mod errno {
    pub(crate) struct SyscallGuard;

    impl SyscallGuard {
        pub(crate) fn new() -> Self {
            Self
        }
    }
}
