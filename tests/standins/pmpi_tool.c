/* Another MPI tool. It logs the barriers that it sees, and the questions that it should not. */
#include <mpi.h>

#include "log.h"

int MPI_Barrier(MPI_Comm comm) {
    log_call("pmpi", "MPI_Barrier");
    return PMPI_Barrier(comm);
}

int MPI_Comm_size(MPI_Comm comm, int *size) {
    log_call("pmpi", "MPI_Comm_size");
    return PMPI_Comm_size(comm, size);
}
