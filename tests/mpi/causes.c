/* `causes CASE LIBRANGEMARK`, on three ranks. In most cases rank 2 is late, and rank 0 waits for it in
 * some way. Rank 1 waits only for rank 0. Work is a sleep, so the number of cores does not matter. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank;
static const char *chosen;
static char data[1 << 20];
static void (*push)(const char *), (*pop)(void);

static int is(const char *name) { return strcmp(chosen, name) == 0; }

static void meet_rank_0(MPI_Comm ends) {
    MPI_Request request;
    if (is("large send")) {
        MPI_Recv(data, sizeof data, MPI_BYTE, 0, 1, WORLD, IGNORE);
    } else if (is("communicator")) {
        MPI_Barrier(ends);
    } else if (is("non-blocking collective")) {
        MPI_Ibarrier(ends, &request);
        MPI_Wait(&request, IGNORE);
    } else {
        MPI_Send(data, 1, MPI_BYTE, 0, 1, WORLD);
    }
}

static void wait_for_rank_2(MPI_Comm ends) {
    MPI_Request request;
    int is_done = 0;
    if (is("wildcard")) {
        MPI_Recv(data, 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    } else if (is("persistent")) {
        MPI_Recv_init(data, 1, MPI_BYTE, 2, 1, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, IGNORE);
        MPI_Request_free(&request);
    } else if (is("probe")) {
        MPI_Probe(2, 1, WORLD, IGNORE);
        MPI_Recv(data, 1, MPI_BYTE, 2, 1, WORLD, IGNORE);
    } else if (is("polling")) {
        MPI_Irecv(data, 1, MPI_BYTE, 2, 1, WORLD, &request);
        while (!is_done) MPI_Test(&request, &is_done, IGNORE);
    } else if (is("large send")) {
        MPI_Isend(data, sizeof data, MPI_BYTE, 2, 1, WORLD, &request);
        MPI_Wait(&request, IGNORE);
    } else {
        meet_rank_0(ends);
    }
}

/* The size of each message tells which it is. */
static void arrows(void) {
    MPI_Request requests[3];
    MPI_Comm twin;
    MPI_Comm_dup(WORLD, &twin);
    if (rank == 0) {
        MPI_Barrier(WORLD);
        MPI_Send(data, 1, MPI_BYTE, 1, 0, WORLD);
        MPI_Send(data, 2, MPI_BYTE, 1, 0, WORLD);
        MPI_Isend(data, 3, MPI_BYTE, 1, 0, WORLD, requests);
        MPI_Isend(data, 4, MPI_BYTE, 1, 0, twin, requests + 1);
        MPI_Send_init(data, 5, MPI_BYTE, 1, 0, WORLD, requests + 2);
        MPI_Start(requests + 2);
        MPI_Send(data, 6, MPI_BYTE, 1, 9, WORLD);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        MPI_Request_free(requests + 2);
    } else if (rank == 1) {
        for (int i = 0; i < 3; i++) MPI_Irecv(data + 8 * i, 8, MPI_BYTE, 0, 0, WORLD, requests + i);
        MPI_Cancel(requests);
        MPI_Wait(requests, IGNORE);
        MPI_Barrier(WORLD);
        MPI_Wait(requests + 2, IGNORE);
        MPI_Wait(requests + 1, IGNORE);
        MPI_Recv(data, 8, MPI_BYTE, MPI_ANY_SOURCE, 0, twin, IGNORE);
        MPI_Recv(data, 8, MPI_BYTE, 0, 0, WORLD, IGNORE);
        MPI_Irecv(data, 8, MPI_BYTE, 0, 9, WORLD, requests);
        MPI_Irecv(data + 8, 8, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Barrier(WORLD);
    }
}

int main(int count, char **arguments) {
    MPI_Comm ends;
    void *library = count == 3 ? dlopen(arguments[2], RTLD_NOW) : NULL;
    if (!library) abort();
    push = (void (*)(const char *))dlsym(library, "rangemark_push");
    pop = (void (*)(void))dlsym(library, "rangemark_pop");
    chosen = arguments[1];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_split(WORLD, rank % 2, -rank, &ends);
    if (is("arrows")) arrows();
    for (int i = 0, is_there; i < 500 && is("probing"); i++) {
        usleep(200);
        MPI_Iprobe(MPI_ANY_SOURCE, 7, WORLD, &is_there, IGNORE);
    }
    for (int step = 0; step < 4 && !is("arrows") && !is("probing"); step++) {
        if (rank == 2) {
            push("late");
            usleep(100000);
            pop();
            meet_rank_0(ends);
        } else if (rank == 0) {
            wait_for_rank_2(ends);
            MPI_Send(data, 1, MPI_BYTE, 1, 2, WORLD);
        } else {
            MPI_Recv(data, 1, MPI_BYTE, 0, 2, WORLD, IGNORE);
        }
    }
    return MPI_Finalize();
}
