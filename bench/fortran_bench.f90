! What the Fortran module adds to a call of the C library: c_bench's frames, in place, with the two
! taking turns.
!
!   gfortran -O2 $(pkg-config --variable=fortran_module reticle) fortran_bench.f90 \
!     $(pkg-config --libs reticle)
program fortran_bench
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_loc, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use reticle, only: reticle_attach, reticle_client, reticle_close, reticle_column_major, &
    reticle_connect, reticle_float32, reticle_open, reticle_process, reticle_session, reticle_set, &
    reticle_spin
  use reticle_c_binding, only: reticle_client_create, reticle_samples_create, &
    reticle_samples_set_spin, reticle_session_attach, reticle_session_create, &
    reticle_session_destroy, reticle_session_process, reticle_set_create
  implicit none (type, external)
  integer, parameter :: samples = 40, rounds = 101, repeats = 50

  call time_calls(16)
  call time_calls(128)
  call time_calls(512)

contains

  subroutine check(code)
    integer, intent(in) :: code
    if (code /= 0) error stop "a call of the C library failed"
  end subroutine check

  real(real64) function microseconds()
    integer(int64) :: count, rate
    call system_clock(count, rate)
    microseconds = real(count, real64) * 1e6_real64 / real(rate, real64)
  end function microseconds

  real(real64) function median(times)
    real(real64), intent(in) :: times(rounds)
    integer :: i
    median = minval(times, [(2 * count(times <= times(i)) > rounds, i=1, rounds)])
  end function median

  subroutine time_calls(side)
    integer, intent(in) :: side
    real(real32), allocatable, target :: masks(:, :, :), scene(:, :), c_scene(:, :)
    real(real64) :: radiances(samples), c_radiances(samples), times(rounds), c_times(rounds)
    type(reticle_client) :: client
    type(reticle_session) :: session
    type(reticle_set) :: set
    type(c_ptr) :: c_client, c_session, c_set, c_samples
    integer(c_int32_t) :: id
    integer :: round, i

    allocate (masks(side, side, samples), scene(side, side))
    call random_number(masks)
    call random_number(scene)
    allocate (c_scene, source=scene)
    call reticle_connect(client)
    call reticle_open(session, client, side, side, reticle_float32)
    call reticle_attach(session, masks, set)
    call check(reticle_client_create(c_null_ptr, c_client))
    call check(reticle_session_create(c_client, side, side, reticle_float32, reticle_column_major, &
      c_null_ptr, c_session))
    call check(reticle_set_create(samples, side, side, reticle_float32, reticle_column_major, &
      1.0_real64, c_loc(masks), 4 * size(masks, kind=c_size_t), c_set))
    call check(reticle_session_attach(c_session, c_set, id))
    call check(reticle_samples_create(c_samples))

    do round = 1, rounds
      times(round) = microseconds()
      do i = 1, repeats
        scene(1, 1) = 1 - scene(1, 1)
        call reticle_process(session, scene, reticle_spin(set, 1, samples), radiances)
      end do
      c_times(round) = microseconds()
      times(round) = c_times(round) - times(round)
      do i = 1, repeats
        c_scene(1, 1) = 1 - c_scene(1, 1)
        call check(reticle_samples_set_spin(c_samples, id, 0, samples))
        call check(reticle_session_process(c_session, c_loc(c_scene), &
          4 * size(scene, kind=c_size_t), c_null_ptr, c_samples, c_radiances, &
          size(radiances, kind=c_size_t)))
      end do
      c_times(round) = microseconds() - c_times(round)
    end do
    if (any(transfer(radiances, [0_int64]) /= transfer(c_radiances, [0_int64]))) then
      error stop "the bits differ"
    end if
    print "('a frame of ', i4, ' squared: C ', f7.2, ' us, Fortran ', sp, f8.2)", side, &
      median(c_times) / repeats, (median(times) - median(c_times)) / repeats
    call reticle_close(session)
    call reticle_close(client)
    call reticle_session_destroy(c_session)
  end subroutine time_calls
end program fortran_bench
