! The same calls through each Fortran binding: define HEADER, MODULE or F08.
program caller
  use, intrinsic :: iso_c_binding, only: c_ptr
#if defined(F08)
  use mpi_f08
#define HANDLE(kind) type(kind)
#define LAST )
#else
#if defined(MODULE)
  use mpi
#endif
#define HANDLE(kind) integer
#define LAST , ierror)
#endif
  implicit none
#if defined(HEADER)
  include 'mpif.h'
#endif
  integer :: rank, ierror, provided, class, values(4), gathered(4)
  integer, parameter :: counts(2) = [1, 1], bytes_at(2) = [0, 8]
  logical :: flag, is_there
  character(len=6) :: path
  type(c_ptr) :: base
  HANDLE(MPI_Request) :: requests(1)
  HANDLE(MPI_Datatype) :: types(2)
  HANDLE(MPI_File) :: file
  HANDLE(MPI_Win) :: window

#if defined(MODULE)
  call MPI_Init_thread(MPI_THREAD_SINGLE, provided, ierror)
#else
  provided = 0
  call MPI_Init(ierror)
#endif
  call MPI_Comm_rank(MPI_COMM_WORLD, rank LAST
  values = rank + 1
  call MPI_Irecv(gathered, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1) LAST
  call MPI_Test(requests(1), flag, MPI_STATUS_IGNORE LAST
  call MPI_Barrier(MPI_COMM_WORLD LAST
  call MPI_Send(values, 3, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD LAST
  call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE LAST
  if (flag .or. any(gathered(1:3) /= 2 - rank)) error stop 'the message is wrong'
  call MPI_Barrier(MPI_COMM_SELF LAST

  call MPI_Allgather(MPI_IN_PLACE, 77, MPI_DATATYPE_NULL, values, 2, MPI_INTEGER, MPI_COMM_WORLD LAST
  if (any(values /= [1, 1, 2, 2])) error stop 'the gathered values are wrong'
  types = MPI_INTEGER
  call MPI_Alltoallw(values, counts, bytes_at, types, gathered, counts, bytes_at, types, MPI_COMM_WORLD LAST

  ! The length of a string is a hidden argument, after ierror.
  write (path, '(a, i1)') 'file.', rank
  call MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file LAST
  call MPI_File_close(file LAST
  inquire (file=path, exist=is_there)
  if (.not. is_there) error stop 'the file has another name'
  call MPI_Win_allocate(8_MPI_ADDRESS_KIND, 1, MPI_INFO_NULL, MPI_COMM_WORLD, base, window LAST
  call MPI_Win_free(window LAST

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN LAST
  call MPI_Send(values, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD, ierror)
  provided = ierror
  call MPI_Error_class(provided, class LAST
  if (class /= MPI_ERR_RANK) error stop 'the error is wrong'
  call MPI_Finalize(ierror)
end program caller
