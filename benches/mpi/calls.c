/* A message to the same rank, for counting instructions. It is linked with the interposer, and needs
 * no launcher.
 */
#include <mpi.h>

#include "../c/loop.h"

static double out, in;
static MPI_Request request;

#define MESSAGE(name, prefix)                                               \
    LOOP(name, prefix##_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request); \
         prefix##_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD),          \
         prefix##_Wait(&request, MPI_STATUS_IGNORE))

MESSAGE(message, MPI)
/* What the loop takes with no annotations. */
MESSAGE(empty, PMPI)

int main(int count, char **arguments) {
    const struct loop loops[] = {{"message", message}, {"empty", empty}, {0}};
    /* Open MPI is to start no daemon, and look for no network. */
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
    setenv("OMPI_MCA_pml", "ob1", 1);
    setenv("OMPI_MCA_btl", "self", 1);
    MPI_Init(NULL, NULL);
    const int result = measure(loops, count, arguments);
    MPI_Finalize();
    return result;
}
