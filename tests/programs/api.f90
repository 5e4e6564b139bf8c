! Uses all of the Fortran module. With an argument, its threads race to make one domain.
program api
    use, intrinsic :: iso_c_binding, only: c_null_char
    use, intrinsic :: iso_fortran_env, only: int16, int32, int64, real32, real64
    use rangemark, only: rangemark_claim, rangemark_counter, rangemark_enabled, rangemark_end, &
        rangemark_held_claim, rangemark_interval, rangemark_mark, rangemark_metadata, &
        rangemark_name_device, rangemark_name_process, rangemark_name_thread, rangemark_pause, &
        rangemark_pop, rangemark_push, rangemark_release, rangemark_resume, rangemark_start, &
        rangemark_status
    implicit none

    character(20) :: name = "padded", domain = "dtFFT", color = "red"
    type(rangemark_interval) :: request, never_started
    type(rangemark_held_claim) :: claim

    if (command_argument_count() > 0) then
        !$omp parallel num_threads(8)
        call rangemark_push("first", domain="race")
        call rangemark_pop()
        !$omp end parallel
        stop
    end if

    call rangemark_name_thread("main  ")
    call rangemark_push(name, domain=domain, color=color)
    call rangemark_push("plain")
    call rangemark_pop()
    call rangemark_pop()
    call rangemark_pop()
    call rangemark_mark("narrow", color=-16776961_int32, category=7, payload=-2_int16)
    call rangemark_mark("wide", "dtFFT", int(z"FF00FF00", int64), "io", 2_int64**40)
    call rangemark_mark("ended"//c_null_char//"here", domain=" ", color=" ", payload="no number")
    call rangemark_mark("bad "//char(255))
    call rangemark_mark("  ")
    call rangemark_mark(repeat("x", 10000))
    call rangemark_counter("load", 0.25_real32)
    call rangemark_counter("load", 1.5_real64, domain="dtFFT")

    request = rangemark_start("request", color="teal")
    call rangemark_end(request)
    call rangemark_end(request)
    call rangemark_end(never_started)

    claim = rangemark_claim("mine")
    call rangemark_mark("claimed")
    call rangemark_release(claim)
    call rangemark_pause()
    call rangemark_mark("paused")
    call rangemark_resume()
    call rangemark_name_device(1, "gpu")
    call rangemark_name_process("solver")
    call rangemark_metadata("mesh", "rod")
    print "(l1, 1x, a)", rangemark_enabled(), rangemark_status()
end program api
