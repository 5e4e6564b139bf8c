/* Short MPI programs, chosen by the first argument. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank;
static atomic_int is_receiving;

static void init(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
}

static void *receive(void *data) {
    is_receiving = 1;
    MPI_Recv(data, 2, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* One thread is blocked in a receive while another sends. */
static void threads(void) {
    int provided, data[2];
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    if (provided != MPI_THREAD_MULTIPLE) abort();
    MPI_Comm_rank(WORLD, &rank);
    pthread_create(&thread, NULL, receive, data);
    while (!is_receiving) usleep(1000);
    usleep(20000);
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
    pthread_join(thread, NULL);
    MPI_Finalize();
}

static void polling(void) {
    MPI_Request pending, finished = MPI_REQUEST_NULL;
    int data, flag;
    init();
    MPI_Irecv(&data, 1, MPI_INT, 0, 0, WORLD, &pending);
    for (int i = 0; i < 10000; i++) MPI_Test(&pending, &flag, MPI_STATUS_IGNORE);
    MPI_Test(&finished, &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 5000; i++) {
        MPI_Test(&pending, &flag, MPI_STATUS_IGNORE);
        MPI_Test(&finished, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

/* The levels do not nest. A request that was made in a pause still counts after it. */
static void control(void) {
    MPI_Request request;
    int data[8];
    init();
    MPI_Pcontrol(1);
    MPI_Pcontrol(0), MPI_Pcontrol(0), MPI_Pcontrol(2), MPI_Pcontrol(7, "ignored");
    for (int i = 0; i < 50; i++) MPI_Bcast(&rank, 1, MPI_INT, 0, WORLD);
    MPI_Irecv(data, 8, MPI_INT, 0, 3, WORLD, &request);
    MPI_Pcontrol(1);
    MPI_Send(&rank, 1, MPI_INT, 0, 3, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

/* Two windows of librangemark's, with requests that are made or completed outside them. */
static void windows(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) abort();
    void (*start)(void) = (void (*)(void))dlsym(library, "rangemark_capture_start");
    void (*stop)(void) = (void (*)(void))dlsym(library, "rangemark_capture_stop");
    MPI_Request request, persistent;
    int data[8];
    init();
    MPI_Send_init(&rank, 1, MPI_INT, 0, 1, WORLD, &persistent);
    MPI_Irecv(data, 8, MPI_INT, 0, 1, WORLD, &request);
    start();
    MPI_Start(&persistent);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Irecv(data, 8, MPI_INT, 0, 2, WORLD, &request);
    stop();
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    MPI_Request_free(&persistent);
    MPI_Send(&rank, 1, MPI_INT, 0, 2, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    /* This send may get the handle that the receive had. */
    MPI_Issend(&rank, 1, MPI_INT, 0, 3, WORLD, &request);
    start();
    MPI_Recv(data, 8, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    stop();
    MPI_Finalize();
}

/* Threads reuse each other's request handles, and talk on communicators with different orders. */
static void *exchange_often(void *comm) {
    MPI_Request request;
    int data[8], own;
    MPI_Comm_rank(*(MPI_Comm *)comm, &own);
    for (int i = 0; i < 200; i++) {
        MPI_Irecv(data, 8, MPI_INT, MPI_ANY_SOURCE, 0, *(MPI_Comm *)comm, &request);
        MPI_Send(&own, 1, MPI_INT, own, 0, *(MPI_Comm *)comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void busy_threads(void) {
    int provided;
    pthread_t workers[4];
    MPI_Comm comms[4];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    for (int i = 0; i < 4; i++) MPI_Comm_split(WORLD, 0, i % 2 ? rank : -rank, comms + i);
    for (int i = 0; i < 4; i++) pthread_create(workers + i, NULL, exchange_often, comms + i);
    for (int i = 0; i < 4; i++) pthread_join(workers[i], NULL);
    MPI_Finalize();
}

/* Loads GPU stand-ins, and may choose a device: after MPI_Init, and not by its rank. */
static void gpu(char **libraries, int chooses) {
    init();
    for (; *libraries; libraries++) {
        void *library = dlopen(*libraries, RTLD_NOW);
        if (!library) abort();
        if (chooses) ((void (*)(int))dlsym(library, "standin_choose"))(5 - rank);
    }
    MPI_Barrier(WORLD);
    MPI_Finalize();
}

#if MPI_VERSION >= 4
static void session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "scenes", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Bcast(&rank, 1, MPI_INT, 0, comm);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}
#endif

static void finalize(void) { MPI_Finalize(); }

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    if (!strcmp(scene, "threads")) threads();
    if (!strcmp(scene, "polling")) polling();
    if (!strcmp(scene, "control")) control();
    if (!strcmp(scene, "windows")) windows(arguments[2]);
    if (!strcmp(scene, "busy threads")) busy_threads();
    if (!strcmp(scene, "gpu")) gpu(arguments + 2, 1);
    if (!strcmp(scene, "unused gpu")) gpu(arguments + 2, 0);
#if MPI_VERSION >= 4
    if (!strcmp(scene, "session")) session();
#endif
    if (!strcmp(scene, "barrier")) atexit(finalize), init(), MPI_Barrier(WORLD);
    if (!strcmp(scene, "late")) init(), MPI_Finalize(), MPI_Bcast(&rank, 1, MPI_INT, 0, WORLD);
    if (!strcmp(scene, "abort")) {
        init();
        MPI_Barrier(WORLD);
        if (rank == 1) MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
        MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Abort(WORLD, 3);
    }
    return 0;
}
