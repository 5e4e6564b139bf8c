/* Arguments that MPI ignores, and ones that it refuses. The interposer must trip over neither. */
#include <stdint.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define INT MPI_INT
/* Anything may stand where it does not count, and reading these would crash. */
#define JUNK_TYPE ((MPI_Datatype)(intptr_t)0x8C00FFF0)
#define JUNK_ARRAY ((void *)8)

static int data[8], errors;

static void keep(void) {
    for (int i = 0; i < 8; i++) {
        result(data[i]);
        data[i] = 10 * rank + i;
    }
}

static void ignored(void) {
    const int counts[] = {1, 3}, same[] = {2, 2}, at[] = {0, 4}, bytes_at[] = {0, 16};
    const MPI_Datatype types[] = {INT, INT}, null = MPI_DATATYPE_NULL;
    keep();
    CALL(32, Allreduce, MPI_IN_PLACE, data, 8, INT, MPI_SUM, WORLD), keep();
    CALL(8, Allgather, MPI_IN_PLACE, 77, null, data, 2, INT, WORLD), keep();
    CALL(4 * counts[rank], Allgatherv, MPI_IN_PLACE, 77, null, data, counts, at, INT, WORLD), keep();
    CALL(16, Alltoall, MPI_IN_PLACE, 77, null, data, 2, INT, WORLD), keep();
    CALL(16, Alltoallv, MPI_IN_PLACE, JUNK_ARRAY, JUNK_ARRAY, null, data, same, at, INT, WORLD), keep();
    CALL(16, Alltoallw, MPI_IN_PLACE, NULL, NULL, NULL, data, same, bytes_at, types, WORLD), keep();
    if (rank == 0) {
        CALL(8, Gather, MPI_IN_PLACE, 77, null, data, 2, INT, 0, WORLD), keep();
        CALL(4, Gatherv, MPI_IN_PLACE, 77, null, data, counts, at, INT, 0, WORLD), keep();
        CALL(4, Scatterv, data, counts, at, INT, MPI_IN_PLACE, 77, null, 0, WORLD), keep();
    } else {
        CALL(8, Gather, data, 2, INT, NULL, 77, null, 0, WORLD), keep();
        CALL(12, Gatherv, data, 3, INT, NULL, JUNK_ARRAY, JUNK_ARRAY, JUNK_TYPE, 0, WORLD), keep();
        CALL(12, Scatterv, NULL, JUNK_ARRAY, JUNK_ARRAY, JUNK_TYPE, data, 3, INT, 0, WORLD), keep();
    }
    CALL(0, Send, data, 8, INT, MPI_PROC_NULL, 0, WORLD);
    CALL(rank ? 20 : 8, Sendrecv, data, 2, INT, rank ? MPI_PROC_NULL : 1, 0, data + 2, 5, INT,
         rank ? 0 : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE), keep();

    /* Both ranks are number 0 of their groups, yet only one is the root. */
    MPI_Comm inter;
    CALL(NONE, Intercomm_create, MPI_COMM_SELF, 0, WORLD, other, 0, &inter);
    if (rank == 0) CALL(0, Gatherv, NULL, 0, INT, data, counts + 1, at, INT, MPI_ROOT, inter);
    if (rank == 1) CALL(12, Gatherv, data, 3, INT, NULL, JUNK_ARRAY, JUNK_ARRAY, null, 0, inter);
    keep();
    CALL(4 * counts[rank], Allgather, data, counts[rank], INT, data + 4, counts[other], INT, inter), keep();
}

static void sizes(void) {
    MPI_Datatype strided, huge;
    MPI_Request request;
    MPI_Type_vector(3, 1, 2, INT, &strided), MPI_Type_commit(&strided);
    CALL(12, Bcast, data, 1, strided, 0, WORLD), keep();
    MPI_Type_contiguous(1 << 30, INT, &huge), MPI_Type_commit(&huge);
    CALL(3L << 32, Send_init, data, 3, huge, other, 0, WORLD, &request);
    MPI_Request_free(&request);
}

static void count_error(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code, errors++; }

/* MPICH's codes differ from run to run, but their classes do not. */
#define REFUSED(bytes, name, ...) \
    (expect(#name, bytes), MPI_Error_class(MPI_##name(__VA_ARGS__), &class), result(class), result(errors))

static void refused(void) {
    MPI_Comm comm;
    MPI_Errhandler counting;
    int class;
    /* The world's handler is still fatal, and is the one that a bad question would run. */
    CALL(NONE, Comm_dup, WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    REFUSED(4, Send, data, 1, INT, 99, 0, comm);
    REFUSED(NONE, Send, data, -1, INT, other, 0, comm);
    REFUSED(NONE, Send, data, 1, MPI_DATATYPE_NULL, other, 0, comm);
    REFUSED(NONE, Send, data, 1, (MPI_Datatype)0, other, 0, comm);
    REFUSED(0, Send, data, 0, MPI_DATATYPE_NULL, other, 0, comm);

    MPI_Comm_create_errhandler(count_error, &counting);
    MPI_Comm_set_errhandler(WORLD, counting), MPI_Comm_set_errhandler(MPI_COMM_SELF, counting);
    REFUSED(NONE, Barrier, MPI_COMM_NULL);
    REFUSED(NONE, Alltoall, data, 1, INT, data + 4, 1, INT, MPI_COMM_NULL);
    if (errors != 2) abort();
}

int main(void) {
    begin();
    ignored(), sizes(), refused();
    return end();
}
