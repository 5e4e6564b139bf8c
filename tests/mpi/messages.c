/* Each way to send and receive, on two ranks that do the same. A message has as many bytes as its
 * tag says, and every buffer has room for more. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define ROOM 100, MPI_BYTE
#define ANY MPI_ANY_SOURCE, MPI_ANY_TAG
#define SEND(tag, to, comm) MPI_Bsend(out, tag, MPI_BYTE, to, tag, comm)

static char out[100], in[2][100];
static int rank, other, flag;
static MPI_Request requests[3];

static void blocking(void) {
    MPI_Status status;
    MPI_Message message;
    SEND(1, other, WORLD), MPI_Recv(in, ROOM, other, 1, WORLD, MPI_STATUS_IGNORE);
    /* A receive need not write every bit of its status. */
    memset(&status, 0xff, sizeof status);
    SEND(2, other, WORLD), MPI_Recv(in, ROOM, ANY, WORLD, &status);
    if (status.MPI_SOURCE != other || status.MPI_TAG != 2) abort();
    MPI_Sendrecv(out, 3, MPI_BYTE, other, 3, in, ROOM, ANY, WORLD, MPI_STATUS_IGNORE);
    SEND(4, other, WORLD);
    MPI_Sendrecv(out, 9, MPI_BYTE, MPI_PROC_NULL, 9, in, ROOM, other, 4, WORLD, &status);
    SEND(5, other, WORLD), MPI_Mprobe(ANY, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, ROOM, &message, MPI_STATUS_IGNORE);
    SEND(9, MPI_PROC_NULL, WORLD), MPI_Recv(in, ROOM, MPI_PROC_NULL, 9, WORLD, &status);
}

/* Leaves the first request null, and the others waiting for `tag` and the next. */
static void post(int tag) {
    requests[0] = MPI_REQUEST_NULL;
    for (int i = 0; i < 2; i++) MPI_Irecv(in[i], ROOM, other, tag + i, WORLD, requests + 1 + i);
}

static void waits(void) {
    int index, indices[3];
    post(1), MPI_Isend(out, 1, MPI_BYTE, other, 1, WORLD, requests), SEND(2, other, WORLD);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

    post(3), SEND(4, other, WORLD), MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    SEND(3, other, WORLD), MPI_Waitsome(3, requests, &index, indices, MPI_STATUSES_IGNORE);

    /* One is cancelled. The other comes to a poll that is too late in its streak for a range. */
    post(5), MPI_Cancel(requests + 1), MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD), SEND(6, other, WORLD);
    for (int i = 0; i < 8; i++) MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
    do MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE);
    while (!flag);
}

static void persistent(void) {
    MPI_Recv_init(in, ROOM, ANY, WORLD, requests);
    MPI_Send_init(out, 7, MPI_BYTE, other, 7, WORLD, requests + 1);
    MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Start(requests), MPI_Start(requests + 1);
    /* The second time, they are inactive. */
    for (int i = 0; i < 2; i++) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(requests), MPI_Request_free(requests + 1);
    /* This may get a handle that one of those had. */
    MPI_Issend(out, 8, MPI_BYTE, other, 8, WORLD, requests);
    MPI_Recv(in, ROOM, other, 8, WORLD, MPI_STATUS_IGNORE), MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void communicators(void) {
    MPI_Comm comm;
    MPI_Message message;
    /* The ranks swap numbers. The receive outlives the communicator. */
    MPI_Comm_split(WORLD, 0, other, &comm);
    SEND(1, rank, comm), MPI_Mprobe(ANY, comm, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, ROOM, &message, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Irecv(in, ROOM, ANY, comm, requests), SEND(2, rank, comm);
    MPI_Comm_free(&comm), MPI_Wait(requests, MPI_STATUS_IGNORE);
    /* They swap back, in a communicator that may have the same handle. */
    MPI_Comm_split(WORLD, 0, rank, &comm);
    SEND(3, other, comm), MPI_Recv(in, ROOM, other, 3, comm, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (SEND(4, 99, comm) == MPI_SUCCESS) abort();
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, other, 0, &comm);
    SEND(5, 0, comm), MPI_Recv(in, ROOM, ANY, comm, MPI_STATUS_IGNORE);
}

/* One receive stays pending, while more handles come and go than the interposer has room for at first. */
static void crowd(void) {
    enum { MANY = 300 };
    static MPI_Request posted[MANY];
    static MPI_Message matched[MANY];
    static char bytes[MANY];
    MPI_Irecv(in, ROOM, other, 3, WORLD, requests);
    for (int i = 0; i < MANY; i++) MPI_Irecv(bytes + i, 1, MPI_BYTE, other, 1, WORLD, posted + i);
    for (int i = 0; i < MANY; i++) SEND(1, other, WORLD), MPI_Wait(posted + i, MPI_STATUS_IGNORE);
    for (int i = 0; i < MANY; i++) {
        SEND(2, other, WORLD), MPI_Mprobe(other, 2, WORLD, matched + i, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < MANY; i++) MPI_Mrecv(in[1], ROOM, matched + i, MPI_STATUS_IGNORE);
    SEND(3, other, WORLD), MPI_Wait(requests, MPI_STATUS_IGNORE);
}

int main(int count, char **arguments) {
    static char room[1 << 17];
    const char *part = count > 1 ? arguments[1] : "";
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank;
    MPI_Buffer_attach(room, sizeof room);
    if (!strcmp(part, "blocking")) blocking();
    if (!strcmp(part, "waits")) waits();
    if (!strcmp(part, "persistent")) persistent();
    if (!strcmp(part, "communicators")) communicators();
    if (!strcmp(part, "crowd")) crowd();
    return MPI_Finalize();
}
