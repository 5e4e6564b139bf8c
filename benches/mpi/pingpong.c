/* What the preloaded interposer adds to a call. Run it on two ranks, with a case and the number of rounds.
 *
 * Each round times one batch through the PMPI names, which bypass the interposer, and one through
 * the MPI names. It prints the median of their differences, in nanoseconds per call. Both batches
 * share a launch, since the time of a message depends on where the launch has placed the ranks.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/clock.h"

/* A batch fills at least one chunk of the trace. Else the figure would leave out growing the file. */
enum { CALLS = 12000, MOST_ROUNDS = 1000 };

struct functions {
    int (*send)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    int (*receive)(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
    int (*post)(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    int (*wait)(MPI_Request *, MPI_Status *);
    int (*broadcast)(void *, int, MPI_Datatype, int, MPI_Comm);
};

static int rank;

static void ping_pong(const struct functions *mpi) {
    for (int call = 0; call < CALLS; call++) {
        if (call % 2 == rank) {
            mpi->send(NULL, 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            mpi->receive(NULL, 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/* From here on, there is no waiting for the cost to hide in, and the bytes need the datatype's size. */
static void message_to_self(const struct functions *mpi) {
    double out = 0, in;
    MPI_Request request;
    for (int call = 0; call < CALLS; call += 3) {
        mpi->post(&in, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, &request);
        mpi->send(&out, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
        mpi->wait(&request, MPI_STATUS_IGNORE);
    }
}

static void broadcast_to_self(const struct functions *mpi) {
    double value = 0;
    for (int call = 0; call < CALLS; call++) mpi->broadcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
}

static int compare(const void *a, const void *b) {
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static void measure(void (*batch)(const struct functions *), int rounds) {
    const struct functions ways[] = {{PMPI_Send, PMPI_Recv, PMPI_Irecv, PMPI_Wait, PMPI_Bcast},
                                     {MPI_Send, MPI_Recv, MPI_Irecv, MPI_Wait, MPI_Bcast}};
    static double added[MOST_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < 2; turn++) {
            /* Each way goes first in every other round. */
            const int way = (round + turn) % 2;
            PMPI_Barrier(MPI_COMM_WORLD);
            const double start = now_ns();
            batch(&ways[way]);
            added[round] += (way ? 1 : -1) * (now_ns() - start) / CALLS;
        }
    }
    qsort(added, (size_t)rounds, sizeof *added, compare);
    if (rank == 0) printf("%f\n", added[rounds / 2]);
}

int main(int count, char **arguments) {
    const char *name = count == 3 ? arguments[1] : "";
    const int rounds = count == 3 ? atoi(arguments[2]) : 0;
    void (*batch)(const struct functions *) = NULL;
    if (!strcmp(name, "ping-pong")) batch = ping_pong;
    if (!strcmp(name, "message")) batch = message_to_self;
    if (!strcmp(name, "broadcast")) batch = broadcast_to_self;
    if (!batch || rounds < 1 || rounds > MOST_ROUNDS) {
        fprintf(stderr, "usage: pingpong ping-pong|message|broadcast ROUNDS, from 1 to %d\n", MOST_ROUNDS);
        return 2;
    }
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure(batch, rounds);
    return MPI_Finalize();
}
