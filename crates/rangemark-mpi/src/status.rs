//! Reading an `MPI_Status`, which says what a receive really got.
#![allow(unsafe_code)]

use std::ffi::c_int;

use rangemark_os::loader::Library;

use crate::binding::{self, Binding};
use crate::{Word, symbols};

/// Room for a status of any MPI, in C or Fortran.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Status([c_int; 8]);

/// What `mpi.h` would say of statuses. Fortran's have the same integers as C's.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// How many integers a status has: from 4 to 8.
    pub(crate) length: usize,
    /// Which of them is the source. The next is the tag.
    pub(crate) source: usize,
    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE` in C.
    pub(crate) ignore: Word,
    /// `MPI_BYTE`.
    pub(crate) byte: Word,
}

pub(crate) struct Statuses {
    layout: Layout,
    elements: unsafe extern "C-unwind" fn(*const c_int, Word, &mut i64) -> c_int,
    cancelled: unsafe extern "C-unwind" fn(*const c_int, &mut c_int) -> c_int,
    /// The variables that hold Fortran's `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`, and then
    /// those of `mpi_f08` if it has its own. MPICH sets the first two at Fortran's first call.
    fortran_ignores: [Word; 4],
}

/// What a status says.
pub(crate) struct Received {
    pub(crate) source: c_int,
    pub(crate) tag: c_int,
    /// Negative if MPI cannot say.
    pub(crate) bytes: i64,
}

impl Statuses {
    pub(crate) fn find(library: Library, layout: Layout) -> Option<Self> {
        let names = [
            c"MPI_F_STATUS_IGNORE",
            c"MPI_F_STATUSES_IGNORE",
            c"MPI_F08_STATUS_IGNORE",
            c"MPI_F08_STATUSES_IGNORE",
        ];
        let address = |name| symbols::variable(library, name).map(|at| at.expose_provenance());
        Some(Self {
            layout,
            elements: function!(library, c"PMPI_Get_elements_x"),
            cancelled: function!(library, c"PMPI_Test_cancelled"),
            fortran_ignores: names.map(|name| address(name).map_or(0, Into::into)),
        })
    }

    /// Whether a status argument asks for no status. It gives `None` if that cannot be told.
    #[inline(always)]
    pub(crate) fn is_ignored(&self, binding: Binding, word: Word) -> Option<bool> {
        if !binding.is_fortran() {
            return Some(word == self.layout.ignore);
        }
        // SAFETY: each is a variable that holds an address.
        let ignores = self.fortran_ignores.map(|at| unsafe { binding::element::<Word>(at, 0) });
        let [plain, f08] = [ignores[0], ignores[2]].map(|ignore| ignore.is_some_and(|at| at != 0));
        let is_known = plain || (f08 && binding.is_f08());
        is_known.then(|| ignores.contains(&Some(word)))
    }

    /// The message that a status tells of. One of a cancelled or inactive request tells of none.
    ///
    /// # Safety
    ///
    /// MPI must have written that element of the array of statuses.
    #[inline(always)]
    pub(crate) unsafe fn read(
        &self,
        (binding, array, index): (Binding, Word, usize),
        is_request: bool,
    ) -> Option<Received> {
        let Layout { length, source, .. } = self.layout;
        let mut status =
            (array != 0).then(|| binding::pointer::<c_int>(array).wrapping_add(index * length))?;
        // Fortran's may be less aligned than C wants, so MPI gets a copy.
        let mut copy = Status::default();
        if binding.is_fortran() {
            let size = length * size_of::<c_int>();
            // SAFETY: the caller vouches for the status, which has `length` integers. So has ours.
            unsafe { status.cast::<u8>().copy_to(copy.0.as_mut_ptr().cast(), size) };
            status = copy.0.as_mut_ptr();
        }
        // SAFETY: the layout says which integers the status has.
        let int = |at| unsafe { status.wrapping_add(at).read_unaligned() };
        let (source, tag) = (int(source), int(source + 1));
        (source >= 0).then_some(())?;
        // SAFETY: this is a status that MPI has written.
        let bytes = unsafe { self.ask_for_bytes(status, is_request) }?;
        Some(Received { source, tag, bytes })
    }

    /// Gives `None` if the receive was cancelled. MPI must have written `status`.
    #[inline(never)]
    unsafe fn ask_for_bytes(&self, status: *const c_int, is_request: bool) -> Option<i64> {
        let (mut bytes, mut is_cancelled) = (-1, 0);
        if is_request {
            // SAFETY: the caller vouches for the status.
            unsafe { (self.cancelled)(status, &mut is_cancelled) };
        }
        (is_cancelled == 0).then_some(())?;
        // SAFETY: the caller vouches for the status.
        unsafe { (self.elements)(status, self.layout.byte, &mut bytes) };
        Some(bytes)
    }
}
