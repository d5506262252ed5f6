! A point source crosses a spinning chopper wheel, as in chopper.cc. It uses the nodes in
! RETICLE_TARGET, or with none, computes in this process.
!
!   gfortran $(pkg-config --variable=fortran_module reticle) chopper.f90 \
!     $(pkg-config --libs reticle)
program chopper
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use reticle
  implicit none (type, external)
  integer, parameter :: side = 256, frames = 500, samples = 40, rotations = 100
  type(reticle_client) :: client
  type(reticle_session) :: session
  type(reticle_set) :: wheel
  real(real32), allocatable :: picture(:, :), scene(:, :)
  real(real64) :: radiances(samples), x, y
  integer :: row, column, ring, frame, first

  ! Two open blades near the hub, four further out, and eight at the rim.
  allocate (picture(side, side), scene(side, side), source=0.0_real32)
  do column = 1, side
    do row = 1, side
      x = column - (side + 1) / 2.0_real64
      y = (side + 1) / 2.0_real64 - row
      ring = int(hypot(x, y) * 6 / side)
      if (ring < 3 .and. sin(2**(ring + 1) * atan2(y, x)) > 0) picture(row, column) = 1
    end do
  end do

  call reticle_connect(client)
  call reticle_open(session, client, side, side, reticle_float32, label="chopper")
  call reticle_attach(session, picture, wheel, count=rotations)

  do frame = 0, frames - 1
    column = frame * side / frames + 1
    first = mod(frame * samples, rotations) + 1
    scene(side / 2 - 9, column) = 1
    call reticle_process(session, scene, reticle_spin(wheel, first, samples), radiances)
    scene(side / 2 - 9, column) = 0
    if (mod(frame, 40) /= 10) cycle
    print "('frame ', i3, 2x, *(a))", frame, merge("#", "_", radiances > 0.5)
  end do

  call reticle_close(session)
  call reticle_close(client)
  deallocate (picture, scene)
end program chopper
