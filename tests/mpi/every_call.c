/* Makes every call of the interposer's table but MPI_Init_thread and MPI_Abort. */
#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define INT MPI_INT
#define INFO MPI_INFO_NULL
#define STATUS MPI_STATUS_IGNORE
#define WAIT CALL(NONE, Wait, &request, STATUS)
/* A collective and its non-blocking twin. */
#define BOTH(bytes, blocking, twin, ...) \
    (CALL(bytes, blocking, __VA_ARGS__), keep(), CALL(bytes, twin, __VA_ARGS__, &request), WAIT, keep())

static int out[16], in[16], flag;
static MPI_Request request;

static void keep(void) {
    for (int i = 0; i < 16; i++) {
        result(in[i]);
        in[i] = i + rank;
    }
}

/* Sends three ints with `send`, once the other rank is ready for them. */
#define EXCHANGE(send)                                                                      \
    (CALL(20, Irecv, in, 5, INT, other, 0, WORLD, &receive), CALL(0, Barrier, WORLD), send, \
     CALL(NONE, Wait, &receive, STATUS), keep())
#define SEND(name) EXCHANGE(CALL(12, name, out, 3, INT, other, 0, WORLD))
#define ISEND(name) EXCHANGE((CALL(12, name, out, 3, INT, other, 0, WORLD, &request), WAIT))
#define PERSISTENT(name)                                                                       \
    EXCHANGE((CALL(12, name, out, 3, INT, other, 0, WORLD, &request), CALL(NONE, Start, &request), \
              WAIT, MPI_Request_free(&request)))

static void point_to_point(void) {
    static char room[4096];
    MPI_Request receive;
    MPI_Message message;
    MPI_Buffer_attach(room, sizeof room);
    SEND(Send), SEND(Bsend), SEND(Ssend), SEND(Rsend);
    ISEND(Isend), ISEND(Ibsend), ISEND(Issend), ISEND(Irsend);
    PERSISTENT(Send_init), PERSISTENT(Bsend_init), PERSISTENT(Ssend_init), PERSISTENT(Rsend_init);
    CALL(8, Sendrecv, out, 2, INT, other, 1, in, 9, INT, other, 1, WORLD, STATUS), keep();
    CALL(16, Sendrecv_replace, in, 4, INT, other, 2, other, 2, WORLD, STATUS), keep();

    for (int tag = 0; tag < 4; tag++) CALL(4, Bsend, out + tag, 1, INT, other, tag, WORLD);
    CALL(NONE, Probe, other, 3, WORLD, STATUS);
    CALL(NONE, Iprobe, other, 3, WORLD, &flag, STATUS), result(flag);
    CALL(28, Recv, in, 7, INT, other, 0, WORLD, STATUS), keep();
    CALL(NONE, Mprobe, other, 1, WORLD, &message, STATUS);
    CALL(8, Mrecv, in, 2, INT, &message, STATUS), keep();
    CALL(NONE, Improbe, other, 2, WORLD, &flag, &message, STATUS);
    CALL(8, Imrecv, in, 2, INT, &message, &request), WAIT, keep();
    CALL(24, Recv_init, in, 6, INT, other, 3, WORLD, &request);
    CALL(NONE, Startall, 1, &request), WAIT, keep();
    MPI_Request_free(&request);
}

static void requests(void) {
    MPI_Status status;
    int index, count;
    CALL(4, Irecv, in, 1, INT, other, 99, WORLD, &request);
    CALL(NONE, Test, &request, &flag, STATUS), result(flag);
    CALL(NONE, Testany, 1, &request, &index, &flag, STATUS), result(flag);
    CALL(NONE, Testall, 1, &request, &flag, &status), result(flag);
    CALL(NONE, Testsome, 1, &request, &count, &index, &status), result(count);
    CALL(NONE, Request_get_status, request, &flag, STATUS), result(flag);
    CALL(NONE, Cancel, &request);
    CALL(NONE, Waitany, 1, &request, &index, STATUS), result(index);
    CALL(NONE, Waitall, 1, &request, &status);
    CALL(NONE, Waitsome, 1, &request, &count, &index, &status), result(count);
}

static void collectives(void) {
    const int counts[] = {2, 3}, at[] = {0, 8}, own = counts[rank], mine[] = {own, own};
    const MPI_Datatype types[] = {INT, MPI_SHORT}, my_types[] = {types[rank], types[rank]};
    CALL(NONE, Barrier, MPI_COMM_SELF);
    CALL(NONE, Ibarrier, WORLD, &request), WAIT;
    BOTH(20, Bcast, Ibcast, in, 5, INT, 1, WORLD);
    BOTH(8, Reduce, Ireduce, out, in, 2, INT, MPI_SUM, 0, WORLD);
    BOTH(12, Allreduce, Iallreduce, out, in, 3, INT, MPI_SUM, WORLD);
    BOTH(16, Scan, Iscan, out, in, 4, INT, MPI_SUM, WORLD);
    BOTH(16, Exscan, Iexscan, out, in, 4, INT, MPI_SUM, WORLD);
    BOTH(8, Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, INT, MPI_SUM, WORLD);
    BOTH(4 * own, Reduce_scatter, Ireduce_scatter, out, in, counts, INT, MPI_SUM, WORLD);
    BOTH(12, Gather, Igather, out, 3, INT, in, 3, INT, 0, WORLD);
    BOTH(4 * own, Gatherv, Igatherv, out, own, INT, in, counts, at, INT, 1, WORLD);
    BOTH(12, Scatter, Iscatter, out, 3, INT, in, 3, INT, 0, WORLD);
    BOTH(4 * own, Scatterv, Iscatterv, out, counts, at, INT, in, own, INT, 1, WORLD);
    BOTH(12, Allgather, Iallgather, out, 3, INT, in, 3, INT, WORLD);
    BOTH(4 * own, Allgatherv, Iallgatherv, out, own, INT, in, counts, at, INT, WORLD);
    BOTH(24, Alltoall, Ialltoall, out, 3, INT, in, 3, INT, WORLD);
    BOTH(20, Alltoallv, Ialltoallv, out, mine, at, INT, in, counts, at, INT, WORLD);
    BOTH(14, Alltoallw, Ialltoallw, out, mine, at, my_types, in, counts, at, types, WORLD);
}

/* `sources` is how many neighbours send to this rank, of which `comm` is then freed. */
static void neighbours(MPI_Comm comm, int sources) {
    const int counts[] = {3, 3}, at[] = {0, 8};
    const MPI_Aint bytes_at[] = {0, 32};
    const MPI_Datatype types[] = {INT, INT};
    BOTH(12, Neighbor_allgather, Ineighbor_allgather, out, 3, INT, in, 3, INT, comm);
    BOTH(12, Neighbor_allgatherv, Ineighbor_allgatherv, out, 3, INT, in, counts, at, INT, comm);
    BOTH(12 * sources, Neighbor_alltoall, Ineighbor_alltoall, out, 3, INT, in, 3, INT, comm);
    BOTH(12 * sources, Neighbor_alltoallv, Ineighbor_alltoallv, out, counts, at, INT, in, counts, at, INT, comm);
    BOTH(12 * sources, Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, bytes_at, types, in, counts,
         bytes_at, types, comm);
    CALL(NONE, Comm_free, &comm);
}

static void communicators(void) {
    const int zero = 0, one = 1, two = 2, ends[] = {1, 2}, edges[] = {1, 0};
    MPI_Comm comm, made;
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    CALL(NONE, Comm_dup, WORLD, &comm), CALL(NONE, Barrier, comm), CALL(NONE, Comm_disconnect, &comm);
    CALL(NONE, Comm_dup_with_info, WORLD, MPI_INFO_ENV, &comm);
    CALL(NONE, Comm_idup, WORLD, &comm, &request), WAIT;
    CALL(NONE, Comm_create, WORLD, group, &comm);
    CALL(NONE, Comm_create_group, WORLD, group, 0, &comm);
    CALL(NONE, Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, INFO, &comm);
    CALL(NONE, Comm_split, WORLD, rank, 0, &comm);
    CALL(NONE, Intercomm_create, comm, 0, WORLD, other, 7, &made);
    CALL(NONE, Intercomm_merge, made, rank, &comm);

    CALL(NONE, Cart_create, WORLD, 1, &two, &zero, 0, &comm);
    CALL(NONE, Cart_sub, comm, &one, &made), neighbours(made, 2);
    CALL(NONE, Graph_create, WORLD, 2, ends, edges, 0, &comm), neighbours(comm, 1);
    CALL(NONE, Dist_graph_create, WORLD, 1, &rank, &one, &other, &one, INFO, 0, &comm);
    /* One edge, from rank 0 to rank 1. */
    CALL(NONE, Dist_graph_create_adjacent, WORLD, rank, &other, &one, other, &other, &one, INFO, 0, &comm);
    neighbours(comm, rank);
}

static void one_sided(void) {
    MPI_Win win;
    MPI_Group everyone;
    int *base;
    MPI_Comm_group(WORLD, &everyone);
    CALL(NONE, Win_create, out, sizeof out, 4, INFO, WORLD, &win), CALL(NONE, Win_free, &win);
    CALL(NONE, Win_create_dynamic, INFO, WORLD, &win), CALL(NONE, Win_free, &win);
    CALL(NONE, Win_allocate_shared, 64, 4, INFO, WORLD, &base, &win), CALL(NONE, Win_free, &win);
    CALL(NONE, Win_allocate, 64, 4, INFO, WORLD, &base, &win);

    CALL(NONE, Win_fence, 0, win);
    CALL(64, Put, out, 16, INT, other, 0, 16, INT, win);
    CALL(NONE, Win_fence, 0, win);
    CALL(8, Get, in, 2, INT, other, 0, 2, INT, win);
    CALL(12, Accumulate, out, 3, INT, other, 4, 3, INT, MPI_SUM, win);
    CALL(NONE, Win_fence, MPI_MODE_NOSUCCEED, win), keep();

    CALL(NONE, Win_post, everyone, 0, win), CALL(NONE, Win_start, everyone, 0, win);
    CALL(NONE, Win_complete, win), CALL(NONE, Win_wait, win);
    CALL(NONE, Win_post, MPI_GROUP_EMPTY, 0, win), CALL(NONE, Win_test, win, &flag), result(flag);

    CALL(NONE, Win_lock, MPI_LOCK_SHARED, other, 0, win);
    CALL(8, Get_accumulate, NULL, 0, INT, in, 2, INT, other, 0, 2, INT, MPI_NO_OP, win);
    CALL(4, Fetch_and_op, out, in + 2, INT, other, 2, MPI_SUM, win);
    CALL(4, Compare_and_swap, out, out + 1, in + 3, INT, other, 3, win);
    CALL(NONE, Win_flush_local, other, win), CALL(NONE, Win_flush, other, win);
    CALL(NONE, Win_unlock, other, win), keep();

    CALL(NONE, Win_lock_all, 0, win);
    CALL(4, Rput, out, 1, INT, other, 8, 1, INT, win, &request), WAIT;
    CALL(8, Rget, in, 2, INT, other, 9, 2, INT, win, &request), WAIT;
    CALL(4, Raccumulate, out, 1, INT, other, 11, 1, INT, MPI_SUM, win, &request), WAIT;
    CALL(8, Rget_accumulate, out, 2, INT, in + 2, 2, INT, other, 12, 2, INT, MPI_SUM, win, &request), WAIT;
    CALL(NONE, Win_flush_local_all, win), CALL(NONE, Win_flush_all, win);
    CALL(NONE, Win_unlock_all, win), keep();
    CALL(NONE, Win_free, &win);
}

/* Each way to read or write two ints. */
#define ACCESS(verb, data)                                                                   \
    CALL(8, File_##verb, file, data, 2, INT, STATUS);                                        \
    CALL(8, File_##verb##_all, file, data, 2, INT, STATUS);                                  \
    CALL(8, File_##verb##_at, file, 0, data + 2, 2, INT, STATUS);                            \
    CALL(8, File_##verb##_at_all, file, 2, data + 4, 2, INT, STATUS);                        \
    CALL(8, File_##verb##_shared, file, data + 6, 2, INT, STATUS);                           \
    CALL(8, File_##verb##_ordered, file, data + 8, 2, INT, STATUS);                          \
    CALL(8, File_i##verb, file, data, 2, INT, &request), WAIT;                               \
    CALL(8, File_i##verb##_at, file, 4, data + 10, 2, INT, &request), WAIT;                  \
    CALL(8, File_i##verb##_shared, file, data + 12, 2, INT, &request), WAIT;                 \
    CALL(8, File_##verb##_all_begin, file, data, 2, INT);                                    \
    CALL(NONE, File_##verb##_all_end, file, data, STATUS);                                   \
    CALL(8, File_##verb##_at_all_begin, file, 8, data + 14, 2, INT);                         \
    CALL(NONE, File_##verb##_at_all_end, file, data + 14, STATUS);                           \
    CALL(8, File_##verb##_ordered_begin, file, data, 2, INT);                                \
    CALL(NONE, File_##verb##_ordered_end, file, data, STATUS)

static void files(void) {
    const char *path = rank ? "one.data" : "zero.data";
    MPI_File file;
    CALL(NONE, File_open, MPI_COMM_SELF, path, MPI_MODE_CREATE | MPI_MODE_RDWR, INFO, &file);
    CALL(NONE, File_preallocate, file, 64), CALL(NONE, File_set_size, file, 128);
    CALL(NONE, File_set_view, file, 0, INT, INT, "native", INFO);
    ACCESS(write, out);
    CALL(NONE, File_sync, file);
    CALL(NONE, File_set_view, file, 0, INT, INT, "native", INFO);
    ACCESS(read, in), keep();
    CALL(NONE, File_close, &file), CALL(NONE, File_delete, path, INFO);
}

int main(void) {
    begin();
    for (int i = 0; i < 16; i++) out[i] = 100 * (rank + 1) + i;
    point_to_point(), requests(), collectives(), communicators(), one_sided(), files();
    return end();
}
