// Receives that outlive a call whose error handler throws, on two ranks that do the same.
#include <mpi.h>

#include <cstdlib>
#include <stdexcept>

static void fail(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

// MPI refuses a test with no flag, and leaves the request as it was.
static void test_badly(MPI_Request *request, bool is_array = false) {
    MPI_Status status;
    try {
        if (is_array) {
            MPI_Testall(1, request, nullptr, &status);
        } else {
            MPI_Test(request, nullptr, MPI_STATUS_IGNORE);
        }
    } catch (const std::runtime_error &) {
        return;
    }
    std::abort();
}

int main() {
    static char out[100], in[100];
    int rank;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);

    MPI_Request request;
    MPI_Irecv(in, 100, MPI_BYTE, 1 - rank, 1, MPI_COMM_WORLD, &request);
    test_badly(&request);
    MPI_Send(out, 1, MPI_BYTE, 1 - rank, 1, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Recv_init(in, 100, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD, &request);
    test_badly(&request);
    MPI_Start(&request);
    MPI_Send(out, 2, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Irecv(in, 100, MPI_BYTE, 1 - rank, 3, MPI_COMM_WORLD, &request);
    test_badly(&request, true);
    MPI_Send(out, 3, MPI_BYTE, 1 - rank, 3, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
