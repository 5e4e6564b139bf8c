! Routines that leave by an early return, and work on OpenMP's threads.
program parents
    use rangemark, only: rangemark_current, rangemark_enter, rangemark_leave, rangemark_open, &
        rangemark_parent, rangemark_pop, rangemark_push, rangemark_scope
    implicit none
    type(rangemark_parent) :: parent
    integer :: i

    do i = 1, 3
        call rangemark_push("step")
        call solve(i == 1)
        call leaky(i == 1)
        call rangemark_pop("step")
    end do

    call rangemark_push("assemble")
    parent = rangemark_current()
    !$omp parallel do num_threads(4)
    do i = 1, 8
        call rangemark_enter(parent)
        call rangemark_push("tile")
        call rangemark_pop()
        call rangemark_leave()
    end do
    call rangemark_pop()
contains
    subroutine solve(fails)
        logical, intent(in) :: fails
        type(rangemark_scope) :: scope
        call rangemark_open(scope, "solve")
        if (fails) return
    end subroutine solve

    subroutine leaky(fails)
        logical, intent(in) :: fails
        call rangemark_push("leaky")
        if (fails) return
        call rangemark_pop("leaky")
    end subroutine leaky
end program parents
