! Messages through each Fortran binding: define MODULE or F08, and with that LARGE for 64-bit
! counts. A message has as many integers as its tag says.
program messages
#if defined(F08)
  ! allow(use-all)
  use mpi_f08
#else
  ! allow(use-all)
  use mpi
#endif
  implicit none
#if defined(LARGE)
  integer(MPI_COUNT_KIND), parameter :: four = 4, room = 9
#else
  integer, parameter :: four = 4, room = 9
#endif
  integer :: rank, ierror, which, values(9), first(9), second(9)
#if defined(F08)
  type(MPI_Comm) :: swapped
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
#else
  integer :: swapped, requests(2), status(MPI_STATUS_SIZE)
#endif

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Pcontrol(0)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, 1 - rank, swapped, ierror)
  call MPI_Pcontrol(1)
  values = 0
  call MPI_Irecv(first, room, MPI_INTEGER, MPI_ANY_SOURCE, 1, swapped, requests(1), ierror)
  call MPI_Irecv(second, 9, MPI_INTEGER, MPI_ANY_SOURCE, 2, swapped, requests(2), ierror)
  call MPI_Send(values, 2, MPI_INTEGER, rank, 2, swapped, ierror)
  call MPI_Waitany(2, requests, which, status, ierror)
  call MPI_Barrier(swapped, ierror)
  call MPI_Irecv(second, 9, MPI_INTEGER, MPI_ANY_SOURCE, 3, swapped, requests(2), ierror)
  call MPI_Send(values, 1, MPI_INTEGER, rank, 1, swapped, ierror)
  call MPI_Send(values, 3, MPI_INTEGER, rank, 3, swapped, ierror)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
  call MPI_Sendrecv(values, four, MPI_INTEGER, rank, 4, first, room, MPI_INTEGER, rank, 4, &
                    swapped, MPI_STATUS_IGNORE, ierror)
  call MPI_Finalize(ierror)
end program messages
