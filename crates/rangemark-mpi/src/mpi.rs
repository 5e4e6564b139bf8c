//! Which MPI the process has, and the questions that we ask it.
//!
//! All are local, and go to `PMPI` functions so that no other tool sees them. A question about a
//! null handle would run an error handler, often a fatal one, so such handles are turned away here.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_os::loader::Library;

use crate::abi::{self, Abi, Constants, STANDARD};
use crate::groups::Groups;
use crate::status::Statuses;
use crate::{Word, symbols};

static MPI: OnceLock<Option<Mpi>> = OnceLock::new();
static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

type Question<T = c_int> = unsafe extern "C-unwind" fn(Word, &mut T) -> c_int;

/// What a handle stands for.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Comm,
    Datatype,
    Request,
    Message,
}

pub(crate) struct Mpi {
    abi: Abi,
    pub(crate) constants: Constants,
    pub(crate) statuses: Statuses,
    pub(crate) groups: Groups,
    initialized: extern "C" fn(&mut c_int) -> c_int,
    type_size: Question<i64>,
    rank: Question,
    size: Question,
    remote_size: Question,
    is_inter: Question,
    topology: Question,
    dimensions: Question,
    graph_degree: unsafe extern "C-unwind" fn(Word, c_int, &mut c_int) -> c_int,
    degrees: unsafe extern "C-unwind" fn(Word, &mut c_int, &mut c_int, &mut c_int) -> c_int,
    /// For each `Kind`. MPICH's handles are the same in both languages.
    to_c: Option<[extern "C" fn(c_int) -> Word; 4]>,
}

impl Mpi {
    /// The process's MPI, unless it is of an unknown kind or has been finalized.
    #[inline]
    pub(crate) fn get() -> Option<&'static Self> {
        #[cold]
        fn first() -> &'static Option<Mpi> {
            // Outside the cell's lock, since this takes the loader's.
            let mpi = Mpi::find();
            MPI.get_or_init(|| mpi)
        }
        MPI.get().unwrap_or_else(first).as_ref().filter(|_| !IS_FINALIZED.load(Relaxed))
    }

    pub(crate) fn set_finalized() {
        IS_FINALIZED.store(true, Relaxed);
    }

    /// `MPI_ERR_ARG`. With no MPI to ask, any code but zero will do.
    pub(crate) fn argument_error() -> c_int {
        Self::find().map_or(STANDARD.err_arg, |mpi| mpi.constants.err_arg)
    }

    fn find() -> Option<Self> {
        let library = Library::holding(symbols::next(c"PMPI_Get_library_version")?)?;
        let (abi, constants) = abi::identify(library)?;
        let to_c = match abi {
            Abi::Standard => Some([
                function!(library, c"PMPI_Comm_fromint"),
                function!(library, c"PMPI_Type_fromint"),
                function!(library, c"PMPI_Request_fromint"),
                function!(library, c"PMPI_Message_fromint"),
            ]),
            Abi::OpenMpi => Some([
                function!(library, c"PMPI_Comm_f2c"),
                function!(library, c"PMPI_Type_f2c"),
                function!(library, c"PMPI_Request_f2c"),
                function!(library, c"PMPI_Message_f2c"),
            ]),
            Abi::Mpich => None,
        };
        Some(Self {
            abi,
            statuses: Statuses::find(library, constants.status)?,
            groups: Groups::find(library)?,
            constants,
            to_c,
            initialized: function!(library, c"PMPI_Initialized"),
            type_size: function!(library, c"PMPI_Type_size_x"),
            rank: function!(library, c"PMPI_Comm_rank"),
            size: function!(library, c"PMPI_Comm_size"),
            remote_size: function!(library, c"PMPI_Comm_remote_size"),
            is_inter: function!(library, c"PMPI_Comm_test_inter"),
            topology: function!(library, c"PMPI_Topo_test"),
            dimensions: function!(library, c"PMPI_Cartdim_get"),
            graph_degree: function!(library, c"PMPI_Graph_neighbors_count"),
            degrees: function!(library, c"PMPI_Dist_graph_neighbors_count"),
        })
    }

    /// Whether a handle is an `int` in C, and not a pointer.
    pub(crate) fn has_int_handles(&self) -> bool {
        self.abi == Abi::Mpich
    }

    /// The C handle for a Fortran one.
    pub(crate) fn to_c(&self, kind: Kind, handle: Word) -> Word {
        self.to_c.map_or(handle, |functions| functions[kind as usize](handle as c_int))
    }

    /// `handle` without junk, if it can name an object of the kind whose null handle is `null`.
    #[inline]
    fn checked(&self, handle: Word, null: Word) -> Option<Word> {
        match self.abi {
            // The top two bits are zero in a null handle, and the next four give the kind.
            Abi::Mpich => Some(handle as u32 as Word)
                .filter(|handle| handle >> 30 != 0 && handle & 0x3C00_0000 == null),
            // Predefined handles come in blocks of 256 or 512 after their null, below 4096.
            Abi::Standard => {
                (handle >= 4096 || (null < handle && handle < 2 * null)).then_some(handle)
            }
            Abi::OpenMpi => (handle >= 4096 && handle != null).then_some(handle),
        }
    }

    /// # Safety
    ///
    /// The program must have given `handle` to MPI as a datatype, in an argument that counts.
    #[inline]
    pub(crate) unsafe fn size_of(&self, handle: Word) -> Option<u64> {
        let (handle, mut size) = (self.checked(handle, self.constants.datatype_null)?, 0);
        // SAFETY: MPI is about to use the same handle.
        let code = unsafe { (self.type_size)(handle, &mut size) };
        size.try_into().ok().filter(|_| code == 0)
    }

    /// # Safety
    ///
    /// The program must have given `handle` to MPI as a communicator.
    #[inline]
    pub(crate) unsafe fn comm(&self, handle: Word) -> Option<Comm<'_>> {
        let Constants { world, comm_null, .. } = self.constants;
        let handle = if handle == world { world } else { self.checked(handle, comm_null)? };
        Some(Comm { mpi: self, handle })
    }

    /// `MPI_COMM_WORLD`, which a program that uses only sessions does not have.
    pub(crate) fn world(&self) -> Option<Comm<'_>> {
        let mut is_initialized = 0;
        (self.initialized)(&mut is_initialized);
        (is_initialized != 0).then_some(Comm { mpi: self, handle: self.constants.world })
    }
}

/// A live communicator.
#[derive(Clone, Copy)]
pub(crate) struct Comm<'a> {
    mpi: &'a Mpi,
    pub(crate) handle: Word,
}

impl Comm<'_> {
    fn ask(self, question: Question) -> Option<c_int> {
        let mut answer = 0;
        // SAFETY: the handle is live.
        (unsafe { question(self.handle, &mut answer) } == 0).then_some(answer)
    }

    pub(crate) fn is_world(self) -> bool {
        self.handle == self.mpi.constants.world
    }

    pub(crate) fn is_inter(self) -> bool {
        self.ask(self.mpi.is_inter) != Some(0)
    }

    pub(crate) fn rank(self) -> Option<usize> {
        self.ask(self.mpi.rank)?.try_into().ok()
    }

    /// The size of this rank's own group.
    pub(crate) fn size(self) -> Option<usize> {
        self.ask(self.mpi.size)?.try_into().ok()
    }

    /// How many ranks a collective exchanges data with.
    pub(crate) fn peers(self) -> Option<usize> {
        if self.is_inter() { self.ask(self.mpi.remote_size)?.try_into().ok() } else { self.size() }
    }

    /// Whether this rank is the root of a collective that it gives `root`.
    pub(crate) fn is_root(self, root: c_int) -> bool {
        match usize::try_from(root) {
            Ok(root) => self.rank() == Some(root) && !self.is_inter(),
            // `MPI_ROOT`.
            Err(_) => root != self.mpi.constants.proc_null && self.is_inter(),
        }
    }

    /// How many neighbours it receives from, and sends to.
    pub(crate) fn neighbors(self) -> Option<(usize, usize)> {
        let [cartesian, graph, distributed] = self.mpi.constants.topologies;
        let (topology, mut sources, mut targets) = (self.ask(self.mpi.topology)?, -1, -1);
        if topology == cartesian {
            sources = 2 * self.ask(self.mpi.dimensions)?;
            targets = sources;
        } else if topology == graph {
            let rank = self.ask(self.mpi.rank)?;
            // SAFETY: the handle is live, and has this topology.
            unsafe { (self.mpi.graph_degree)(self.handle, rank, &mut sources) };
            targets = sources;
        } else if topology == distributed {
            // SAFETY: the handle is live, and has this topology.
            unsafe { (self.mpi.degrees)(self.handle, &mut sources, &mut targets, &mut 0) };
        }
        sources.try_into().ok().zip(targets.try_into().ok())
    }
}
