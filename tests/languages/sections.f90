! Checks sections that `associate` has named, and signed integers, against the compiler's own sums.
program sections
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, real64
  use reticle, only: reticle_attach, reticle_client, reticle_close, reticle_collect, &
    reticle_compose, reticle_connect, reticle_float64, reticle_int8, reticle_int16, &
    reticle_int32, reticle_layer, reticle_open, reticle_process, reticle_process_stack, &
    reticle_session, reticle_set, reticle_spin, reticle_submit, reticle_uint32
  implicit none (type, external)
  type(reticle_client) :: client
  type(reticle_session) :: session
  type(reticle_set) :: set

  call reticle_connect(client)
  call run_sections
  call run_signed
  call reticle_close(session)
  call reticle_close(client)

contains

  subroutine expect(name, got, wanted)
    character(*), intent(in) :: name
    real(real64), intent(in) :: got(:), wanted(:)
    if (.not. all(abs(got - wanted) <= 0)) error stop name
  end subroutine expect

  subroutine run_sections
    real(real64) :: field(6, 7, 5), results(9, 8), wanted(9, 8)
    integer :: i, j
    field = reshape([(mod(i * i, 31), i=1, size(field))], shape(field))
    results = -1
    wanted = -1
    call reticle_open(session, client, 4, 4, reticle_float64)
    associate (masks => field(2:5, 3:6, 1:2), frames => field(1:4, 1:4, 3:5), &
        scene => field(1:4, 1:4, 3), rows => results(1:2, 1:3), row => results(4, 1:2), &
        later => results(5, 1:2), composed => results(6:9, 2:5))
      call reticle_attach(session, masks, set)
      call reticle_process_stack(session, frames, reticle_spin(set), rows)
      call reticle_process(session, scene, reticle_spin(set), row)
      call reticle_submit(session, scene, reticle_spin(set))
      call reticle_collect(session, later)
      call reticle_compose(session, scene, composed, [reticle_layer(set)])
    end associate
    wanted(1:2, 1:3) = reshape([((sum(field(2:5, 3:6, i) * field(1:4, 1:4, j)), i=1, 2), j=3, 5)], &
      [2, 3])
    wanted(4:5, 1:2) = spread(wanted(1:2, 1), 1, 2)
    wanted(6:9, 2:5) = field(1:4, 1:4, 3) + field(2:5, 3:6, 1)
    call expect("sections", [results], [wanted])
  end subroutine run_sections

  subroutine run_signed
    integer(int8), parameter :: bytes(1, 2) = reshape([-1_int8, 3_int8], [1, 2])
    integer(int16), parameter :: words(1, 2) = reshape([-300_int16, 2_int16], [1, 2])
    integer(int32), parameter :: counts(1, 2) = reshape([-1, 16777217], [1, 2])
    integer(int16), allocatable :: frames(:, :, :)
    real(real64) :: one(1), rows(1, 9)
    integer :: i
    call reticle_open(session, client, 1, 2, reticle_int8)
    call reticle_attach(session, bytes, set)
    call reticle_process(session, bytes, reticle_spin(set), one)
    call expect("int8", one, [10.0_real64])
    call reticle_attach(session, words, set, unsigned=.true.)
    call reticle_process(session, bytes, reticle_spin(set), one)
    call expect("unsigned", one, [-65230.0_real64])

    ! No float32 holds these counts.
    call reticle_open(session, client, 1, 2, reticle_int32)
    call reticle_attach(session, bytes, set)
    call reticle_process(session, counts, reticle_spin(set), one)
    call expect("int32", one, [50331652.0_real64])
    call reticle_open(session, client, 1, 2, reticle_uint32)
    call reticle_attach(session, bytes, set)
    call reticle_process(session, counts, reticle_spin(set), one)
    call expect("uint32", one, [50331652.0_real64 - 2.0_real64**32])

    call reticle_open(session, client, 1001, 1000, reticle_int16)
    call reticle_attach(session, words, set)
    allocate (frames(1001, 1000, 9), source=0_int16)
    frames(501, 500, :) = [(int(-i, int16), i=1, 9)]
    call reticle_process_stack(session, frames, reticle_spin(set), rows)
    call expect("int16", [rows], [(300.0_real64 * i, i=1, 9)])
  end subroutine run_signed
end program sections
