// An error handler that throws through MPI, and so through the interposer.
#include <stdexcept>

#include "expect.h"

static void fail(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

int main() {
    begin();
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    double value = rank + 0.5;
    try {
        CALL(8, Send, &value, 1, MPI_DOUBLE, 99, 0, MPI_COMM_WORLD);
        abort();
    } catch (const std::runtime_error &) {
        CALL(8, Allreduce, MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        result(static_cast<long>(value));
    }
    return end();
}
