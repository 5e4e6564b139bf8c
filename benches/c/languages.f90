! The Fortran loop of languages.cpp.
module loops
    use, intrinsic :: iso_c_binding, only: c_int64_t
    use rangemark, only: rangemark_push, rangemark_pop
    implicit none
    private
    public :: fortran_loop
contains
    subroutine fortran_loop(turns) bind(c)
        integer(c_int64_t), value, intent(in) :: turns
        integer(c_int64_t) :: i
        do i = 1, turns
            call rangemark_push("step")
            call rangemark_pop()
        end do
    end subroutine fortran_loop
end module loops
