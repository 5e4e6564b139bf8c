//! Telling the families of MPI apart, and what differs between them.
#![allow(unsafe_code)]

use std::ffi::c_int;

use rangemark_os::loader::Library;

use crate::status::Layout;
use crate::{Word, symbols};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Abi {
    Standard,
    OpenMpi,
    Mpich,
}

/// The values that `mpi.h` would give.
pub(crate) struct Constants {
    pub(crate) world: Word,
    pub(crate) comm_null: Word,
    pub(crate) datatype_null: Word,
    pub(crate) in_place: Word,
    pub(crate) proc_null: c_int,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    pub(crate) topologies: [c_int; 3],
    pub(crate) err_arg: c_int,
    pub(crate) status: Layout,
}

pub(crate) const STANDARD: Constants = Constants {
    world: 0x101,
    comm_null: 0x100,
    datatype_null: 0x200,
    in_place: 1,
    proc_null: -3,
    topologies: [211, 212, 213],
    err_arg: 13,
    status: Layout { length: 8, source: 0, ignore: 0, byte: 0x247 },
};

const MPICH: Constants = Constants {
    world: 0x4400_0000,
    comm_null: 0x0400_0000,
    datatype_null: 0x0C00_0000,
    in_place: Word::MAX,
    proc_null: -1,
    topologies: [2, 1, 3],
    err_arg: 12,
    status: Layout { length: 5, source: 2, ignore: 1, byte: 0x4C00_010D },
};

/// The kind of MPI that `library` is.
pub(crate) fn identify(library: Library) -> Option<(Abi, Constants)> {
    if is_standard(library) {
        Some((Abi::Standard, STANDARD))
    } else if let Some(constants) = open_mpi(library) {
        Some((Abi::OpenMpi, constants))
    } else {
        is_mpich(library).then_some((Abi::Mpich, MPICH))
    }
}

fn open_mpi(library: Library) -> Option<Constants> {
    let handle = |name| Some(symbols::variable(library, name)?.as_ptr() as Word);
    Some(Constants {
        world: handle(c"ompi_mpi_comm_world")?,
        comm_null: handle(c"ompi_mpi_comm_null")?,
        datatype_null: handle(c"ompi_mpi_datatype_null")?,
        in_place: 1,
        proc_null: -2,
        topologies: [1, 2, 3],
        err_arg: 13,
        status: Layout { length: 6, source: 0, ignore: 0, byte: handle(c"ompi_mpi_byte")? },
    })
}

/// Of MPICH's relatives, only the version string tells.
fn is_mpich(library: Library) -> bool {
    type Version = unsafe extern "C" fn(&mut [u8; 8192], &mut c_int) -> c_int;
    let mut text = [0; 8192];
    // SAFETY: this is its type, and no MPI asks for more room.
    if let Some(version) = unsafe { library.function::<Version>(c"PMPI_Get_library_version") } {
        // SAFETY: it may be called at any time.
        unsafe { version(&mut text, &mut 0) };
    }
    let line = text.split(|&byte| byte == b'\n' || byte == 0).next().unwrap_or_default();
    let line = str::from_utf8(line).unwrap_or_default();
    ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(|name| line.contains(name))
}

/// MPICH 5 and Intel MPI have the function in their own ABI too, where it gives -1.
fn is_standard(library: Library) -> bool {
    type Version = extern "C" fn(&mut c_int, &mut c_int) -> c_int;
    let mut major = 0;
    // SAFETY: this is its type, and it may be called at any time.
    let version = unsafe { library.function::<Version>(c"PMPI_Abi_get_version") };
    version.is_some_and(|version| version(&mut major, &mut 0) == 0) && major >= 1
}
