/* What the preloaded interposer adds to a call. Run it on two ranks, with a case and the number of rounds.
 *
 * Each round times one batch through the PMPI names, which bypass the interposer, and one through
 * the MPI names. Each rank has a line for each: their difference in nanoseconds per call, and the
 * slowest probe around them. In a ping-pong, only one has, and both ranks' probes count.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/probe.h"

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

static void measure(void (*batch)(const struct functions *), int rounds) {
    const struct functions ways[] = {{PMPI_Send, PMPI_Recv, PMPI_Irecv, PMPI_Wait, PMPI_Bcast},
                                     {MPI_Send, MPI_Recv, MPI_Irecv, MPI_Wait, MPI_Bcast}};
    static struct {
        double added, probe;
    } own[MOST_ROUNDS], all[2 * MOST_ROUNDS];
    double before = probe();
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < 2; turn++) {
            /* Each way goes first in every other round. */
            const int way = (round + turn) % 2;
            /* Else a ping-pong would wait for the other rank's probe. */
            PMPI_Barrier(MPI_COMM_WORLD);
            const double start = now_ns();
            batch(&ways[way]);
            own[round].added += (way ? 1 : -1) * (now_ns() - start) / CALLS;
            const double after = probe();
            own[round].probe = greater(own[round].probe, greater(before, after));
            before = after;
        }
    }
    PMPI_Gather(own, 2 * rounds, MPI_DOUBLE, all, 2 * rounds, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    const int is_joint = batch == ping_pong;
    for (int line = 0; rank == 0 && line < (is_joint ? rounds : 2 * rounds); line++) {
        printf("%f %f\n", all[line].added, greater(all[line].probe, all[line + is_joint * rounds].probe));
    }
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
