! rangemark for Fortran 2008, on top of rangemark.h, whose rules apply. Compile this file with your
! program, and link with -lrangemark.
!
!     use rangemark
!     call rangemark_push("transpose", domain="dtFFT", color="red")
!     call rangemark_pop()
!
! After its name, an annotation takes these optional arguments:
!
!     domain    a name
!     color     a CSS name, "#rrggbb", or an ARGB integer
!     category  a name or a number
!     payload   an integer or a real
!     fields    such as [rangemark_field("rank", 3), rangemark_field("file", path)]
!
! Trailing blanks are trimmed, and text ends at a NUL if it has one. The procedures are recursive
! so that their variables are never static: any thread may call them.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module rangemark
    use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_float, c_int, c_int16_t, &
        c_int32_t, c_int64_t, c_int8_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_size_t, c_sizeof
    implicit none
    private

    public :: rangemark_push, rangemark_pop, rangemark_mark, rangemark_counter
    public :: rangemark_scope, rangemark_open, rangemark_close
    public :: rangemark_parent, rangemark_current, rangemark_enter, rangemark_leave
    public :: rangemark_interval, rangemark_start, rangemark_end
    public :: rangemark_field, rangemark_record
    public :: rangemark_capture_start, rangemark_capture_stop, rangemark_flush
    public :: rangemark_name_thread, rangemark_name_process, rangemark_name_device
    public :: rangemark_metadata, rangemark_pause, rangemark_resume
    public :: rangemark_held_claim, rangemark_claim, rangemark_release
    public :: rangemark_enabled, rangemark_status

    ! A range from rangemark_open. As a local variable, it closes itself however its procedure or
    ! block is left.
    type :: rangemark_scope
        private
        integer(c_int64_t) :: id = 0
    contains
        final :: rangemark_close
    end type rangemark_scope

    ! A range that has given out work, from rangemark_current. It may be used on any thread.
    type :: rangemark_parent
        private
        integer(c_int64_t) :: id = 0
    end type rangemark_parent

    ! A range from rangemark_start, which may overlap others and end on any thread.
    type :: rangemark_interval
        private
        integer(c_int64_t) :: id = 0
    end type rangemark_interval

    ! A claim from rangemark_claim.
    type :: rangemark_held_claim
        private
        integer(c_int64_t) :: id = 0
    end type rangemark_held_claim

    ! Room for all that the library keeps of a field, the rest of a last character, and a NUL.
    integer, parameter :: field_room = 260
    ! More than the library keeps, so that it reports the loss.
    integer, parameter :: most_fields = 32

    ! A named integer, real, logical or text, from rangemark_field(name, value). It holds copies.
    type :: rangemark_field
        private
        character(kind=c_char) :: name(field_room), text(field_room)
        integer(c_int32_t) :: value_type
        integer(c_int64_t) :: bits
    end type rangemark_field

    interface rangemark_field
        module procedure new_field
    end interface rangemark_field

    type, bind(c) :: c_field
        type(c_ptr) :: name
        integer(c_int32_t) :: value_type, text_length
        integer(c_int64_t) :: bits
    end type c_field

    type, bind(c) :: attributes
        integer(c_int32_t) :: size = 0, domain = 0, category = 0, color = 0, name_length = 0
        integer(c_int32_t) :: payload_type = 0
        integer(c_int64_t) :: payload = 0
        type(c_ptr) :: fields = c_null_ptr, file = c_null_ptr, function = c_null_ptr
        integer(c_int32_t) :: field_count = 0, line = 0
    end type attributes

    integer(c_int32_t), parameter :: payload_i64 = 2, payload_f64 = 3
    integer(c_int32_t), parameter :: field_int = 1, field_float = 3, field_bool = 4, field_text = 5

    ! Room for all that the library keeps of a name, the rest of a last character, and a NUL.
    integer, parameter :: room = 4100

    ! Set once start-up has found no listener, which is final. So threads may race to set it.
    logical, volatile :: is_idle = .false.

    abstract interface
        subroutine c_plain() bind(c)
            implicit none
        end subroutine c_plain

        subroutine c_event(name, with) bind(c)
            import :: attributes, c_char
            implicit none
            character(kind=c_char), intent(in) :: name(*)
            type(attributes), intent(in) :: with
        end subroutine c_event

        subroutine c_name(name) bind(c)
            import :: c_char
            implicit none
            character(kind=c_char), intent(in) :: name(*)
        end subroutine c_name

        subroutine c_finish(id) bind(c)
            import :: c_int64_t
            implicit none
            integer(c_int64_t), value :: id
        end subroutine c_finish

        integer(c_int64_t) function c_begin(name, with) bind(c)
            import :: attributes, c_char, c_int64_t
            implicit none
            character(kind=c_char), intent(in) :: name(*)
            type(attributes), intent(in) :: with
        end function c_begin

        integer(c_int32_t) function c_look_up(name) bind(c)
            import :: c_char, c_int32_t
            implicit none
            character(kind=c_char), intent(in) :: name(*)
        end function c_look_up
    end interface

    ! Ends this thread's latest unmatched rangemark_enter.
    procedure(c_plain), bind(c, name="rangemark_leave") :: rangemark_leave
    ! Stop new events on every thread, and let them through again. Pauses nest.
    procedure(c_plain), bind(c, name="rangemark_pause") :: rangemark_pause
    procedure(c_plain), bind(c, name="rangemark_resume") :: rangemark_resume
    ! Open and close the part of the run to profile, for a profiler that waits for it. Windows nest.
    procedure(c_plain), bind(c, name="rangemark_capture_start") :: rangemark_capture_start
    procedure(c_plain), bind(c, name="rangemark_capture_stop") :: rangemark_capture_stop
    ! Has every backend write out what it has buffered. This also happens at exit.
    procedure(c_plain), bind(c, name="rangemark_flush") :: rangemark_flush

    procedure(c_plain), bind(c, name="rangemark_pop") :: c_pop
    procedure(c_name), bind(c, name="rangemark_pop_named") :: c_pop_named
    procedure(c_begin), bind(c, name="rangemark_start_with") :: c_start
    procedure(c_begin), bind(c, name="rangemark_open_with") :: c_open
    procedure(c_finish), bind(c, name="rangemark_close") :: c_close
    procedure(c_finish), bind(c, name="rangemark_enter") :: c_enter
    procedure(c_event), bind(c, name="rangemark_push_with") :: c_push
    procedure(c_event), bind(c, name="rangemark_mark_with") :: c_mark
    procedure(c_event), bind(c, name="rangemark_counter_with") :: c_counter
    procedure(c_name), bind(c, name="rangemark_push") :: c_push_plain
    procedure(c_name), bind(c, name="rangemark_name_thread") :: c_name_thread
    procedure(c_name), bind(c, name="rangemark_name_process") :: c_name_process
    procedure(c_finish), bind(c, name="rangemark_end") :: c_end
    procedure(c_finish), bind(c, name="rangemark_release") :: c_release
    procedure(c_look_up), bind(c, name="rangemark_domain") :: c_domain
    procedure(c_look_up), bind(c, name="rangemark_color") :: c_color

    interface
        integer(c_int64_t) function c_current() bind(c, name="rangemark_current")
            import :: c_int64_t
            implicit none
        end function c_current

        subroutine c_record(field) bind(c, name="rangemark_record")
            import :: c_field
            implicit none
            type(c_field), value :: field
        end subroutine c_record

        subroutine c_record_interval(id, field) bind(c, name="rangemark_record_interval")
            import :: c_field, c_int64_t
            implicit none
            integer(c_int64_t), value :: id
            type(c_field), value :: field
        end subroutine c_record_interval

        integer(c_int32_t) function c_category(id, name) bind(c, name="rangemark_category")
            import :: c_char, c_int32_t
            implicit none
            integer(c_int32_t), value :: id
            character(kind=c_char), intent(in) :: name(*)
        end function c_category

        subroutine c_name_device(device, name) bind(c, name="rangemark_name_device")
            import :: c_char, c_int32_t
            implicit none
            integer(c_int32_t), value :: device
            character(kind=c_char), intent(in) :: name(*)
        end subroutine c_name_device

        subroutine c_metadata(key, text) bind(c, name="rangemark_metadata")
            import :: c_char
            implicit none
            character(kind=c_char), intent(in) :: key(*), text(*)
        end subroutine c_metadata

        integer(c_int64_t) function c_claim(name) bind(c, name="rangemark_claim")
            import :: c_char, c_int64_t
            implicit none
            character(kind=c_char), intent(in) :: name(*)
        end function c_claim

        integer(c_int) function c_enabled() bind(c, name="rangemark_enabled")
            import :: c_int
            implicit none
        end function c_enabled

        integer(c_int) function c_is_idle() bind(c, name="rangemark_is_idle_")
            import :: c_int
            implicit none
        end function c_is_idle

        integer(c_size_t) function c_status(buffer, size) bind(c, name="rangemark_status")
            import :: c_char, c_size_t
            implicit none
            character(kind=c_char), intent(inout) :: buffer(*)
            integer(c_size_t), value :: size
        end function c_status
    end interface

contains

    ! Opens a range on this thread.
    recursive subroutine rangemark_push(name, domain, color, category, payload, fields)
        character(*), intent(in) :: name
        character(*), intent(in), optional :: domain
        class(*), intent(in), optional :: color, category, payload
        type(rangemark_field), intent(in), optional, target :: fields(:)
        type(c_field), target :: listed(most_fields)
        if (.not. listens()) return
        if (present(domain) .or. present(color) .or. present(category) .or. present(payload) &
            .or. present(fields)) then
            call c_push(c(name), described(domain, color, category, payload, fields, listed))
        else
            call c_push_plain(c(name))
        end if
    end subroutine rangemark_push

    ! Closes the range of this thread's latest unmatched push, or of the latest that has this name.
    ! Pushes after that one have missed their pops: they are closed too, and reported by name.
    recursive subroutine rangemark_pop(name)
        character(*), intent(in), optional :: name
        if (is_idle) return
        if (.not. present(name)) then
            call c_pop()
        else if (listens()) then
            call c_pop_named(c(name))
        end if
    end subroutine rangemark_pop

    ! Opens a range that lasts as long as the scope. One that the scope still has is closed first.
    recursive subroutine rangemark_open(scope, name, domain, color, category, payload, fields)
        type(rangemark_scope), intent(inout) :: scope
        character(*), intent(in) :: name
        character(*), intent(in), optional :: domain
        class(*), intent(in), optional :: color, category, payload
        type(rangemark_field), intent(in), optional, target :: fields(:)
        type(c_field), target :: listed(most_fields)
        if (.not. listens()) return
        call rangemark_close(scope)
        scope%id = c_open(c(name), described(domain, color, category, payload, fields, listed))
    end subroutine rangemark_open

    ! Closes a scope's range early.
    recursive subroutine rangemark_close(scope)
        type(rangemark_scope), intent(inout) :: scope
        if (scope%id /= 0) call c_close(scope%id)
        scope%id = 0
    end subroutine rangemark_close

    ! This thread's innermost open range, as the parent of work on other threads.
    recursive function rangemark_current() result(parent)
        type(rangemark_parent) :: parent
        parent%id = c_current()
    end function rangemark_current

    ! Makes this thread's next ranges children of the parent, until rangemark_leave.
    recursive subroutine rangemark_enter(parent)
        type(rangemark_parent), intent(in) :: parent
        call c_enter(parent%id)
    end subroutine rangemark_enter

    ! Marks an instant on this thread.
    recursive subroutine rangemark_mark(name, domain, color, category, payload, fields)
        character(*), intent(in) :: name
        character(*), intent(in), optional :: domain
        class(*), intent(in), optional :: color, category, payload
        type(rangemark_field), intent(in), optional, target :: fields(:)
        type(c_field), target :: listed(most_fields)
        if (.not. listens()) return
        call c_mark(c(name), described(domain, color, category, payload, fields, listed))
    end subroutine rangemark_mark

    ! Records a counter's value, which is an integer or a real.
    recursive subroutine rangemark_counter(name, value, domain, color, category)
        character(*), intent(in) :: name
        class(*), intent(in) :: value
        character(*), intent(in), optional :: domain
        class(*), intent(in), optional :: color, category
        if (listens()) call c_counter(c(name), described(domain, color, category, value))
    end subroutine rangemark_counter

    ! Starts a range that may overlap others.
    recursive function rangemark_start(name, domain, color, category, payload, fields) &
        result(interval)
        character(*), intent(in) :: name
        character(*), intent(in), optional :: domain
        class(*), intent(in), optional :: color, category, payload
        type(rangemark_field), intent(in), optional, target :: fields(:)
        type(rangemark_interval) :: interval
        type(c_field), target :: listed(most_fields)
        if (.not. listens()) return
        interval%id = c_start(c(name), described(domain, color, category, payload, fields, listed))
    end function rangemark_start

    recursive subroutine rangemark_end(interval)
        type(rangemark_interval), intent(in) :: interval
        call c_end(interval%id)
    end subroutine rangemark_end

    ! Adds a field to the range of this thread's latest unmatched push, or else to the interval. It
    ! replaces a field that has this name.
    recursive subroutine rangemark_record(name, value, interval)
        character(*), intent(in) :: name
        class(*), intent(in) :: value
        type(rangemark_interval), intent(in), optional :: interval
        type(rangemark_field), target :: field
        if (.not. listens()) return
        field = new_field(name, value)
        if (present(interval)) then
            call c_record_interval(interval%id, for_c(field))
        else
            call c_record(for_c(field))
        end if
    end subroutine rangemark_record

    recursive subroutine rangemark_name_thread(name)
        character(*), intent(in) :: name
        call c_name_thread(c(name))
    end subroutine rangemark_name_thread

    recursive subroutine rangemark_name_process(name)
        character(*), intent(in) :: name
        call c_name_process(c(name))
    end subroutine rangemark_name_process

    ! Names the GPU that has this index in the CUDA or HIP runtime.
    recursive subroutine rangemark_name_device(device, name)
        integer, intent(in) :: device
        character(*), intent(in) :: name
        call c_name_device(int(device, c_int32_t), c(name))
    end subroutine rangemark_name_device

    ! Records a fact about the run, such as a version.
    recursive subroutine rangemark_metadata(key, value)
        character(*), intent(in) :: key, value
        call c_metadata(c(key), c(value))
    end subroutine rangemark_metadata

    ! Makes NVTX and ROCTX stand down, for the profiler called name, until the release.
    recursive function rangemark_claim(name) result(claim)
        character(*), intent(in) :: name
        type(rangemark_held_claim) :: claim
        claim%id = c_claim(c(name))
    end function rangemark_claim

    recursive subroutine rangemark_release(claim)
        type(rangemark_held_claim), intent(in) :: claim
        call c_release(claim%id)
    end subroutine rangemark_release

    ! Whether any backend has a listener. Use it to skip building a name.
    recursive logical function rangemark_enabled()
        rangemark_enabled = listens()
    end function rangemark_enabled

    ! Says for each backend whether it is on, and why.
    recursive function rangemark_status() result(text)
        character(:), allocatable :: text
        character(kind=c_char, len=4*room) :: buffer
        integer(c_size_t) :: length
        length = c_status(buffer, len(buffer, c_size_t))
        text = buffer(:min(length, len(buffer, c_size_t) - 1))
    end function rangemark_status

    ! Whether anyone listens. Once the library has found nobody, that takes no call.
    recursive logical function listens()
        listens = .false.
        if (is_idle) return
        listens = c_enabled() /= 0
        if (listens) return
        if (c_is_idle() /= 0) is_idle = .true.
    end function listens

    ! A C string. Its length is fixed, since compilers put others on the heap, and it is not padded.
    recursive function c(text)
        character(*), intent(in) :: text
        character(kind=c_char, len=room) :: c
        integer :: length
        length = min(len_trim(text), room - 1)
        c(:length) = text(:length)
        c(length + 1:length + 1) = c_null_char
    end function c

    ! A value of any other type gives a field that the library reports and leaves out.
    recursive function new_field(name, value) result(field)
        character(*), intent(in) :: name
        class(*), intent(in) :: value
        type(rangemark_field) :: field

        call copy(name, field%name)
        field%value_type = 0
        field%bits = 0
        select type (value)
        type is (character(*))
            field%value_type = field_text
            call copy(value, field%text)
        type is (logical)
            field%value_type = field_bool
            field%bits = merge(1, 0, value)
        type is (logical(c_bool))
            field%value_type = field_bool
            field%bits = merge(1, 0, value)
        class default
            field%bits = bits(value, field%value_type)
            if (field%value_type == payload_i64) field%value_type = field_int
            if (field%value_type == payload_f64) field%value_type = field_float
        end select
    end function new_field

    recursive subroutine copy(text, to)
        character(*), intent(in) :: text
        character(kind=c_char), intent(out) :: to(field_room)
        integer :: at, length
        length = min(len_trim(text), field_room - 1)
        do at = 1, length
            to(at) = text(at:at)
        end do
        to(length + 1) = c_null_char
    end subroutine copy

    ! It points into the field.
    recursive type(c_field) function for_c(field)
        type(rangemark_field), intent(in), target :: field
        for_c = c_field(c_loc(field%name), field%value_type, 0, field%bits)
        if (field%value_type == field_text) for_c%bits = transfer(c_loc(field%text), for_c%bits)
    end function for_c

    ! The result points into listed, which is filled from the fields.
    recursive function described(domain, color, category, payload, fields, listed) result(with)
        character(*), intent(in), optional :: domain
        class(*), intent(in), optional :: color, category, payload
        type(rangemark_field), intent(in), optional, target :: fields(:)
        type(c_field), intent(out), optional, target :: listed(most_fields)
        type(attributes) :: with
        integer :: at

        with%size = int(c_sizeof(with), c_int32_t)
        if (present(domain)) with%domain = c_domain(c(domain))
        if (present(color)) then
            select type (color)
            type is (character(*))
                with%color = c_color(c(color))
            class default
                with%color = low_bits(whole(color))
            end select
        end if
        if (present(category)) then
            select type (category)
            type is (character(*))
                with%category = c_category(0_c_int32_t, c(category))
            class default
                with%category = c_category(low_bits(whole(category)), c_null_char)
            end select
        end if
        if (present(payload)) with%payload = bits(payload, with%payload_type)
        if (present(fields)) then
            with%field_count = min(size(fields), most_fields)
            do at = 1, with%field_count
                listed(at) = for_c(fields(at))
            end do
            with%fields = c_loc(listed)
        end if
    end function described

    ! The 64 bits of an integer or a real, with its payload type. Anything else gives 0.
    recursive integer(c_int64_t) function bits(number, payload_type)
        class(*), intent(in) :: number
        integer(c_int32_t), intent(inout) :: payload_type
        select type (number)
        type is (real(c_double))
            payload_type = payload_f64
            bits = transfer(number, bits)
        type is (real(c_float))
            payload_type = payload_f64
            bits = transfer(real(number, c_double), bits)
        class default
            bits = whole(number, payload_type)
        end select
    end function bits

    ! The value of an integer of any kind, with its payload type. Anything else gives 0.
    recursive integer(c_int64_t) function whole(number, payload_type)
        class(*), intent(in) :: number
        integer(c_int32_t), intent(inout), optional :: payload_type
        select type (number)
        type is (integer(c_int8_t))
            whole = number
        type is (integer(c_int16_t))
            whole = number
        type is (integer(c_int32_t))
            whole = number
        type is (integer(c_int64_t))
            whole = number
        class default
            whole = 0
            return
        end select
        if (present(payload_type)) payload_type = payload_i64
    end function whole

    ! Fortran has no unsigned integers, so an opaque colour is negative or needs 64 bits.
    recursive integer(c_int32_t) function low_bits(number)
        integer(c_int64_t), intent(in) :: number
        low_bits = int(ibits(number, 0, 31), c_int32_t)
        if (btest(number, 31)) low_bits = ibset(low_bits, 31)
    end function low_bits

end module rangemark
