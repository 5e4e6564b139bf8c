/* What the preloaded interposer adds to a call. Run it on two ranks, with the number of rounds.
 *
 * Each round times a batch through the PMPI names, which bypass the interposer, then one through
 * the MPI names. For each case it prints the name and the nanoseconds per call of both: the lower
 * quartile over the rounds. The least would be a lucky phase between the two ranks.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALLS = 1000, MOST_ROUNDS = 1000 };

struct functions {
    int (*send)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    int (*receive)(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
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

/* There is no waiting here for the cost to hide in, and the payload needs the datatype's size. */
static void broadcast_to_self(const struct functions *mpi) {
    double value = 0;
    for (int call = 0; call < CALLS; call++) mpi->broadcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
}

static int compare(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void measure(const char *name, void (*batch)(const struct functions *), int rounds) {
    const struct functions ways[] = {{PMPI_Send, PMPI_Recv, PMPI_Bcast}, {MPI_Send, MPI_Recv, MPI_Bcast}};
    static double times[2][MOST_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        for (int way = 0; way < 2; way++) {
            const double start = PMPI_Wtime();
            batch(&ways[way]);
            times[way][round] = (PMPI_Wtime() - start) * 1e9 / CALLS;
        }
    }
    for (int way = 0; way < 2; way++) qsort(times[way], (size_t)rounds, sizeof(double), compare);
    if (rank == 0) printf("%s\t%.2f\t%.2f\n", name, times[0][rounds / 4], times[1][rounds / 4]);
}

int main(int count, char **arguments) {
    const int rounds = count == 2 ? atoi(arguments[1]) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS) {
        fprintf(stderr, "usage: pingpong ROUNDS, from 1 to %d\n", MOST_ROUNDS);
        return 2;
    }
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure("zero-byte ping-pong", ping_pong, rounds);
    measure("broadcast to self", broadcast_to_self, rounds);
    return MPI_Finalize();
}
