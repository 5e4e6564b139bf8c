! The same calls through each Fortran binding: define HEADER, MODULE or F08.
program caller
  use, intrinsic :: iso_c_binding, only: c_ptr
  ! LAST marks the argument before ierror, which mpi_f08 lets a caller leave out.
#if defined(F08)
  ! allow(use-all)
  use mpi_f08
#define LAST(argument) argument
#else
#if defined(MODULE)
  ! allow(use-all)
  use mpi
#endif
#define LAST(argument) argument, ierror
#endif
  implicit none
#if defined(HEADER)
  ! allow(OB201)
  include "mpif.h"
#endif
  integer :: rank, ierror, provided, class, values(4), gathered(4)
  integer, parameter :: counts(2) = [1, 1], bytes_at(2) = [0, 8]
  logical :: flag, is_there
  character(len=6) :: path
  type(c_ptr) :: base
#if defined(F08)
  type(MPI_Request) :: requests(1)
  type(MPI_Datatype) :: types(2)
  type(MPI_File) :: file
  type(MPI_Win) :: window
#else
  integer :: requests(1), types(2), file, window
#endif

#if defined(MODULE)
  call MPI_Init_thread(MPI_THREAD_SINGLE, provided, ierror)
#else
  provided = 0
  call MPI_Init(ierror)
#endif
  call MPI_Comm_rank(MPI_COMM_WORLD, LAST(rank))
  values = rank + 1
  call MPI_Irecv(gathered, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, LAST(requests(1)))
  call MPI_Test(requests(1), flag, LAST(MPI_STATUS_IGNORE))
  call MPI_Barrier(LAST(MPI_COMM_WORLD))
  call MPI_Send(values, 3, MPI_INTEGER, 1 - rank, 0, LAST(MPI_COMM_WORLD))
  call MPI_Waitall(1, requests, LAST(MPI_STATUSES_IGNORE))
  if (flag .or. any(gathered(1:3) /= 2 - rank)) error stop "the message is wrong"
  call MPI_Barrier(LAST(MPI_COMM_SELF))

  call MPI_Allgather(MPI_IN_PLACE, 77, MPI_DATATYPE_NULL, values, 2, MPI_INTEGER, &
                     LAST(MPI_COMM_WORLD))
  if (any(values /= [1, 1, 2, 2])) error stop "the gathered values are wrong"
  types = MPI_INTEGER
  call MPI_Alltoallw(values, counts, bytes_at, types, gathered, counts, bytes_at, types, &
                     LAST(MPI_COMM_WORLD))

  ! The length of a string is a hidden argument, after ierror.
  write (path, "(a, i1)") "file.", rank
  call MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, &
                     LAST(file))
  call MPI_File_close(LAST(file))
  inquire (file=path, exist=is_there)
  if (.not. is_there) error stop "the file has another name"
  call MPI_Win_allocate(8_MPI_ADDRESS_KIND, 1, MPI_INFO_NULL, MPI_COMM_WORLD, base, LAST(window))
  call MPI_Win_free(LAST(window))

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, LAST(MPI_ERRORS_RETURN))
  call MPI_Send(values, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD, ierror)
  provided = ierror
  call MPI_Error_class(provided, LAST(class))
  if (class /= MPI_ERR_RANK) error stop "the error is wrong"
  call MPI_Finalize(ierror)
end program caller
