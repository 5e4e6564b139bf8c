//! Standing in for a large-count call, such as `MPI_Send_c`, that this MPI lacks.
//!
//! mpi4py makes such a call whenever the name exists, and through us it always does. So its counts
//! are turned into those of the `int` form. The table has no large form of the non-blocking vector
//! collectives, whose arrays would have to outlive the call.
#![allow(unsafe_code)]

use std::ffi::c_int;

use crate::Word;
use crate::arguments::Arguments;
use crate::binding::Binding;
use crate::call::Call;
use crate::mpi::Mpi;

/// Rewrites `words` for the `int` form, and gives the arrays that they then point to. A count that
/// does not fit gives MPI's error code, the one that mpi4py gives by itself.
///
/// # Safety
///
/// `words` must be the arguments of the large-count C form of `call`.
pub(crate) unsafe fn convert(call: &Call, words: &mut [Word]) -> Result<Vec<Vec<c_int>>, c_int> {
    let narrow = |count: i64| c_int::try_from(count).map_err(|_| Mpi::argument_error());
    let mut arrays = Vec::new();
    for (index, &name) in call.parameters.iter().enumerate() {
        if name.ends_with("count") || name == "disp_unit" {
            narrow(words[index] as i64)?;
        } else if name.ends_with("counts")
            // This one has addresses for displacements in both forms.
            || name.ends_with("displs") && call.name != "MPI_Neighbor_alltoallw"
        {
            // SAFETY: the caller vouches for them, and no array is read again once it is replaced.
            let arguments = Mpi::get()
                .map(|mpi| unsafe { Arguments::new(mpi, call.name, Binding::LargeC, words) });
            let arguments = arguments.ok_or_else(Mpi::argument_error)?;
            // With no length, MPI will refuse the communicator before it reads the array.
            let length = length(call, &arguments, name).unwrap_or(0);
            let counts = (0..length).map_while(|at| arguments.count_at(words[index], at));
            let array: Vec<_> = counts.map(narrow).collect::<Result<_, _>>()?;
            if !array.is_empty() {
                words[index] = array.as_ptr().expose_provenance();
                arrays.push(array);
            }
        }
    }
    Ok(arrays)
}

/// How many elements of the array parameter `name` MPI reads on this rank.
fn length(call: &Call, arguments: &Arguments<'_>, name: &str) -> Option<usize> {
    let word = |name| {
        let index = call.parameters.iter().position(|&other| other == name)?;
        arguments.words.get(index).copied()
    };
    let comm = word("comm")?;
    if let Some(root) = word("root")
        && !arguments.comm(comm)?.is_root(arguments.int(root)?)
    {
        return Some(0);
    }
    let (sources, targets) = arguments.partners(comm)?;
    match name {
        "sendcounts" | "sdispls" if word("sendbuf")? == arguments.mpi.constants.in_place => Some(0),
        "sendcounts" | "sdispls" => Some(targets),
        _ if call.name == "MPI_Reduce_scatter" => arguments.comm(comm)?.size(),
        _ => Some(sources),
    }
}
