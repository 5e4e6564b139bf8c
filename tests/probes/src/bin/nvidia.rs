//! Uses NVIDIA's Rust crate, and nothing of rangemark.

use nvtx::{Domain, LocalRange, Range};

fn main() {
    let solver = Domain::new(c"solver");
    let halo = solver.register_string(c"halo");
    let _request = Range::new(c"request");
    for _ in 0..3 {
        let _step = LocalRange::new(c"step");
        let _exchange = solver.local_range(c"exchange");
        let _halo = solver.local_range(solver.event_attributes_builder().message(halo).build());
        solver.mark(c"sent");
    }
}
