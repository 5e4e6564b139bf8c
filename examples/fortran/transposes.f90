! Transposes a matrix back and forth, as a parallel FFT does. CMakeLists.txt builds it.
program transposes
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use rangemark, only: rangemark_pop, rangemark_push
    implicit none

    integer, parameter :: n = 400
    integer(int64), parameter :: teal = int(z"FF008080", int64)
    real(real64), allocatable :: matrix(:, :)
    character(32) :: name
    integer :: pass

    allocate (matrix(n, n), source=1.0_real64)
    do pass = 1, 2
        write (name, "(a, i0)") "pass ", pass
        call rangemark_push(name)

        call rangemark_push("transpose", domain="dtFFT", color="red", payload=size(matrix))
        matrix = transpose(matrix)
        call rangemark_pop()

        call rangemark_push("scale", domain="dtFFT", color=teal)
        matrix = matrix/2
        call rangemark_pop()

        call rangemark_pop()
    end do
    print "(a, f0.1)", "sum ", sum(matrix)
end program transposes
