"""mpi4py loads MPI out of the global scope, and prefers each large-count call that it can see."""

import mmap
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.rank
counts, own = [1, 3], 1 + 2 * rank
out = array("i", range(10 * rank, 10 * rank + 8))

with open(f"results.{rank}", "w") as results:

    def keep(call):
        into = array("i", [0] * 8)
        call(into)
        print(list(into), file=results)

    keep(lambda into: world.Sendrecv(out[:3], 1 - rank, recvbuf=into))
    keep(lambda into: world.Allreduce(out, into))
    keep(lambda into: world.Gatherv(out[:own], [into, counts], root=1))
    keep(lambda into: world.Scatterv([out, counts], [into, own], root=0))
    keep(lambda into: world.Allgatherv(MPI.IN_PLACE, [into, counts]))
    keep(lambda into: world.Alltoallv([out, [own, own]], [into, counts]))
    keep(lambda into: world.Alltoallv(MPI.IN_PLACE, [into, [2, 2]]))
    keep(lambda into: world.Reduce_scatter(out[:4], [into, own], counts))
    layout = ([1, 1], [0, 8], [MPI.INT, MPI.INT])
    keep(lambda into: world.Alltoallw([out, *layout], [into, *layout]))
    line = world.Create_cart([2])
    keep(lambda into: line.Neighbor_alltoallv([out, [2, 2]], [into, [2, 2]]))
    keep(lambda into: line.Neighbor_alltoallw([out, *layout], [into, *layout]))

    # An MPI with no large counts refuses this one. The pages are never touched.
    try:
        world.Send_init([mmap.mmap(-1, 2**31, prot=mmap.PROT_READ), MPI.BYTE], 1 - rank).Free()
    except MPI.Exception as error:
        print(error.Get_error_class(), file=results)
