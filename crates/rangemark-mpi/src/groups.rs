//! MPI's functions for groups, and for the attribute that keeps a communicator's group.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use rangemark_os::loader::Library;

use crate::Word;

pub(crate) type GroupOf = unsafe extern "C-unwind" fn(Word, &mut Word) -> c_int;
type OnCopy = extern "C" fn(Word, c_int, Word, Word, Word, &mut c_int) -> c_int;
type OnDelete = unsafe extern "C" fn(Word, c_int, *const c_void, Word) -> c_int;

pub(crate) struct Groups {
    pub(crate) local: GroupOf,
    pub(crate) remote: GroupOf,
    pub(crate) translate:
        unsafe extern "C-unwind" fn(Word, c_int, &c_int, Word, &mut c_int) -> c_int,
    pub(crate) free: unsafe extern "C-unwind" fn(&mut Word) -> c_int,
    pub(crate) create_key: extern "C-unwind" fn(OnCopy, OnDelete, &mut c_int, Word) -> c_int,
    pub(crate) get:
        unsafe extern "C-unwind" fn(Word, c_int, &mut *const c_void, &mut c_int) -> c_int,
    pub(crate) set: unsafe extern "C-unwind" fn(Word, c_int, *const c_void) -> c_int,
    /// The attribute's key, and the group of `MPI_COMM_WORLD`.
    pub(crate) shared: OnceLock<Option<(c_int, Word)>>,
}

impl Groups {
    pub(crate) fn find(library: Library) -> Option<Self> {
        Some(Self {
            local: function!(library, c"PMPI_Comm_group"),
            remote: function!(library, c"PMPI_Comm_remote_group"),
            translate: function!(library, c"PMPI_Group_translate_ranks"),
            free: function!(library, c"PMPI_Group_free"),
            create_key: function!(library, c"PMPI_Comm_create_keyval"),
            get: function!(library, c"PMPI_Comm_get_attr"),
            set: function!(library, c"PMPI_Comm_set_attr"),
            shared: OnceLock::new(),
        })
    }
}
