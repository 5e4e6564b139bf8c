//! `MPI_Pcontrol`, the standard's switch for profilers.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::{Mutex, Once, PoisonError};

use rangemark::source;
use rangemark_format::keys;

use crate::call::{Call, Role};

// It is not in the table, because it takes any number of arguments and has no `ierror`. Other tools
// read those after the level, so six are passed on: as many as x86-64 has in registers.
static CALL: Call =
    Call::new("MPI_Pcontrol", &["level", "b", "c", "d", "e", "f"], Role::Control, None);
export!(C, "MPI_Pcontrol", [level b c d e f]);
forms!(@fortran Fortran Pcontrol [level b c d e f] "_" "__");
forms!(@fortran F08 Pcontrol [level b c d e f] "_f08_");

/// Does what the standard suggests for `level`. Unlike rangemark's pauses, these do not nest.
#[cold]
pub(crate) fn set_level(level: c_int) {
    static IS_PAUSED: Mutex<bool> = Mutex::new(false);
    static FIRST_PAUSE: Once = Once::new();

    let mut is_paused = IS_PAUSED.lock().unwrap_or_else(PoisonError::into_inner);
    match (level, *is_paused) {
        (0, false) => {
            // Time between the calls that were recorded is then not all outside MPI.
            FIRST_PAUSE.call_once(|| source::metadata(keys::MPI_PAUSED, "true"));
            rangemark::pause();
            *is_paused = true;
        }
        (1, true) => {
            rangemark::resume();
            *is_paused = false;
        }
        (2, _) => rangemark::flush(),
        _ => {}
    }
}
