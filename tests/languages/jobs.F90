! Runs the jobs of reference.cc for one type of pixel, and checks that some mistakes are refused.
program jobs
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real32, real64
  use reticle, only: reticle_adjoint, reticle_angles, reticle_at, reticle_attach, &
    reticle_bilinear, reticle_client, reticle_close, reticle_collect, reticle_compose, &
    reticle_connect, reticle_edge_zero, reticle_float32, reticle_float64, reticle_indices, &
    reticle_invalid_argument, reticle_layer, reticle_missing_skip, reticle_occlude, reticle_open, &
    reticle_process, reticle_process_stack, reticle_release, reticle_row_major, reticle_samples, &
    reticle_session, reticle_set, reticle_spin, reticle_status, reticle_submit, reticle_uint8, &
    reticle_uint16, reticle_uncollected
  implicit none (type, external)
  integer, parameter :: height = 70, width = 150
  character(*), parameter :: names(reticle_uint8:reticle_float64) = &
    [character(7) :: "uint8", "uint16", "float32", "float64"]
  type(reticle_client) :: client
  type(reticle_session) :: session
  type(reticle_set) :: masks, bytes
  PIXEL, save :: scene(height, width), frames(height, width, 9)
  real(real64) :: radiances(12)
  integer :: stat
  character(200) :: errmsg

  frames = TO_PIXELS(images(PIXEL_TYPE, height, width, 0, 9))
  scene = frames(:, :, 1)
  call reticle_connect(client)
  call run_row_major
  call reticle_open(session, client, height, width, PIXEL_TYPE, edge=reticle_edge_zero, &
    missing=reticle_missing_skip, label="jobs")
  call reticle_attach(session, real(images(reticle_float32, 66, 140, 20, 5), real32), masks)
  call reticle_attach(session, int(images(reticle_uint8, 66, 140, 30, 2), int8), bytes, &
    full_scale=255.0_real64, unsigned=.true.)
  call run_frames
  call run_stacks
  call run_adjoints
  call run_template
  call run_layers
  call run_changes
  call make_mistakes
  call reticle_close(session)
  call reticle_close(client)

contains

  ! Fortran has no unsigned integers, so the upper half of their values are negative here.
  function images(pixel_type, rows, columns, first, count)
    integer, intent(in) :: pixel_type, rows, columns, first, count
    real(real64) :: images(rows, columns, count)
    integer :: row, column, image
    images = reshape([(((mod(row * 131 + column * 71 + image * 37 + row * column, 251), &
      row=0, rows - 1), column=0, columns - 1), image=first, first + count - 1)], &
      [rows, columns, count])
    if (pixel_type == reticle_uint8) images = merge(images - 256, images, images > 127)
    if (pixel_type == reticle_uint16) images = images * 257 - merge(65536, 0, images > 127)
    if (pixel_type >= reticle_float32) images = images / 7
  end function images

  subroutine show(name, values)
    character(*), intent(in) :: name
    real(real64), intent(in) :: values(:)
    print "(a, 1x, a, *(1x, z16.16))", trim(names(PIXEL_TYPE)), name, transfer(values, [0_int64])
  end subroutine show

  pure function sevenths(count)
    integer, intent(in) :: count
    real(real64) :: sevenths(count)
    integer :: i
    sevenths = [(real(mod(i * 5, 13) - 6, real64), i=0, count - 1)] / 7
  end function sevenths

  ! Shows every 97th pixel of pixels(column, row, image).
  subroutine show_some(name, pixels)
    character(*), intent(in) :: name
    real(real64), intent(in) :: pixels(:)
    call show(name, pixels(::97))
  end subroutine show_some

  subroutine run_row_major
    real(real64), allocatable :: sums(:, :, :)
    allocate (sums(width, height, 4))
    call reticle_open(session, client, height, width, PIXEL_TYPE, order=reticle_row_major)
    call reticle_attach(session, &
      reshape(images(reticle_float64, 66, 140, 20, 5), [140, 66, 5], order=[2, 1, 3]), masks)
    call reticle_process(session, transpose(scene), reticle_spin(masks, 4, 7), radiances(:7))
    call show("spin", radiances(:7))
    call reticle_adjoint(session, reshape(sevenths(20), [5, 4]), &
      reticle_at(reticle_spin(masks), 2.0_real64, -1.0_real64), sums)
    call show_some("adjoints", [sums])
  end subroutine run_row_major

  subroutine run_frames
    character(*), parameter :: turns(3) = [character(6) :: "first", "second", "third"]
    integer :: frame
    ! Sections need not be contiguous.
    call reticle_process(session, scene, reticle_spin(masks, 4, 7), radiances(7:1:-1))
    call show("spin", radiances(7:1:-1))
    call reticle_process(session, scene, reticle_at(reticle_indices(masks, [5, 1, 3]), &
      [real(real64) :: 1, -2.5_real64, 30], [real(real64) :: 0, 1.25_real64, -3]), radiances(:3))
    call show("offsets", radiances(:3))
    call reticle_process(session, scene, reticle_spin(bytes), radiances(:2))
    call show("bytes", radiances(:2))
    do frame = 2, 4
      call reticle_submit(session, frames(:, :, frame), reticle_spin(masks))
    end do
    do frame = 1, 3
      if (reticle_uncollected(session) /= 4 - frame) error stop "the frames are miscounted"
      call reticle_collect(session, radiances(:5))
      call show(trim(turns(frame)), radiances(:5))
    end do
  end subroutine run_frames

  subroutine run_stacks
    real(real64) :: rows(5, 9), scan(5, 3, 3)
    type(reticle_samples) :: samples
    samples = reticle_at(reticle_spin(masks), 2.0_real64, -1.0_real64)
    call reticle_process_stack(session, frames, samples, rows)
    call show("stack", [rows])
    call reticle_process_stack(session, frames(:, :, 9:1:-1), samples, rows)
    call show("stack", [rows(:, 9:1:-1)])
    call reticle_process_stack(session, reshape(frames, [height, width, 3, 3]), samples, scan)
    call show("stack", [scan])
  end subroutine run_stacks

  subroutine run_adjoints
    real(real64), allocatable :: sums(:, :, :), scan(:, :, :, :)
    real(real64) :: weights(6, 4)
    type(reticle_samples) :: samples
    integer :: i, j
    allocate (sums(height, width, 4), scan(height, width, 2, 2))
    call reticle_adjoint(session, sevenths(3), reticle_at(reticle_indices(masks, [5, 1, 3]), &
      [real(real64) :: 1, -2.5_real64, 30], [real(real64) :: 0, 1.25_real64, -3]), sums(:, :, 1))
    call show_some("adjoint", [transpose(sums(:, :, 1))])
    samples = reticle_at(reticle_spin(masks), 2.0_real64, -1.0_real64)
    weights(:5, :) = reshape(sevenths(20), [5, 4])
    call reticle_adjoint(session, weights(:5, :), samples, sums(:, :, 4:1:-1))
    call show_some("adjoints", [(transpose(sums(:, :, i)), i=4, 1, -1)])
    call reticle_adjoint(session, reshape(sevenths(20), [5, 2, 2]), samples, scan)
    call show_some("adjoints", [((transpose(scan(:, :, i, j)), i=1, 2), j=1, 2)])

    call reticle_adjoint(session, weights, samples, sums, stat, errmsg)
    call expect("weights must have the extents 5, 4")
    call reticle_adjoint(session, 1.0_real64, samples, sums, stat, errmsg)
    call expect("weights must have the extents 5")
    call reticle_adjoint(session, sevenths(5), samples, sums, stat, errmsg)
    call expect("images must have the extents 70, 150")
    sums = reshape(sums, [width, height, 4])
    call reticle_adjoint(session, weights(:5, :), samples, sums, stat, errmsg)
    call expect("images must have the extents 70, 150, 4")
    weights(2, 1) = ieee_value(weights(2, 1), ieee_quiet_nan)
    call reticle_adjoint(session, weights(:5, 1), samples, scan(:, :, 1, 1), stat, errmsg)
    call expect("finite")
  end subroutine run_adjoints

  subroutine run_template
    type(reticle_set) :: wheel
    call reticle_attach(session, images(reticle_float64, 20, 24, 40, 1), wheel, count=12, &
      height=33, width=40, interpolation=reticle_bilinear)
    call reticle_process(session, scene, reticle_spin(wheel), radiances)
    call show("template", radiances)
    call reticle_process(session, scene, reticle_angles(wheel, [10.5_real64, -200.0_real64]), &
      radiances(:2))
    call show("angles", radiances(:2))
    call reticle_release(session, wheel)
  end subroutine run_template

  subroutine run_layers
    type(reticle_layer) :: layers(2)
    real(real64), allocatable :: composed(:, :)
    allocate (composed(height, width))
    layers(1) = reticle_layer(masks, 2, dx=3.5_real64, dy=-2, angle=30, scale=0.5_real64, gain=2)
    layers(2) = reticle_layer(bytes, dx=-20, dy=10, gain=0.75_real64, mode=reticle_occlude)
    call reticle_process(session, scene, reticle_spin(masks), radiances(:5), layers)
    call show("layers", radiances(:5))
    call reticle_process(session, reticle_spin(masks), radiances(:5), layers)
    call show("dark", radiances(:5))
    call reticle_compose(session, scene, composed, layers)
    call show("composed", composed(31, 61:80))
  end subroutine run_layers

  subroutine run_changes
    real(real64) :: missing
    scene(41, 8) = 99
    call reticle_process(session, scene, reticle_spin(masks), radiances(:5), &
      changes=reshape([41, 8, 1, 1], [4, 1]))
    call show("changed", radiances(:5))
    missing = merge(ieee_value(missing, ieee_quiet_nan), 0.0_real64, PIXEL_TYPE >= reticle_float32)
    scene(10, 101) = TO_PIXELS(missing)
    call reticle_process(session, scene, reticle_spin(masks), radiances(:5))
    call show("missing", radiances(:5))
  end subroutine run_changes

  subroutine expect(words)
    character(*), intent(in) :: words
    if (stat /= reticle_invalid_argument .or. index(errmsg, words) == 0) error stop errmsg
    errmsg = "no error"
  end subroutine expect

  subroutine attach_assumed_size(pixels)
    PIXEL, intent(in) :: pixels(height, width, *)
    type(reticle_set) :: set
    call reticle_attach(session, pixels, set, stat=stat, errmsg=errmsg)
  end subroutine attach_assumed_size

  subroutine make_mistakes
    type(reticle_session) :: closed, other
    type(reticle_set) :: own
    real(real64) :: rows(9, 5)
    character(:), allocatable :: text
    call reticle_process(closed, scene, reticle_spin(masks), radiances(:5), stat=stat, &
      errmsg=errmsg)
    call expect("the session is not open")
    call reticle_process(session, transpose(scene), reticle_spin(masks), radiances(:5), stat=stat, &
      errmsg=errmsg)
    call expect("the scene is (150, 70), but the session takes (70, 150)")
    call reticle_process(session, scene, reticle_indices(masks, [0]), radiances(:1), stat=stat, &
      errmsg=errmsg)
    call expect("there is no reticle 0; the set has 5, counted from 1")
    call reticle_process(session, scene, reticle_spin(masks), radiances, stat=stat, errmsg=errmsg)
    call expect("radiances has 12 elements, but must have 5")
    call reticle_process_stack(session, frames, reticle_spin(masks), rows, stat, errmsg)
    call expect("radiances must have the extents 5, 9")
    call reticle_process(session, scene, reticle_spin(masks), radiances(:5), &
      changes=reshape([0, 0, 1, 1], [4, 1]), stat=stat, errmsg=errmsg)
    call expect("change 1, (0, 0, 1, 1), is empty or not inside the scene")
    call attach_assumed_size(frames)
    call expect("pass a section")
    call reticle_open(other, client, height, width, PIXEL_TYPE)
    call reticle_attach(other, frames(:, :, 1), own)
    call reticle_process(session, scene, reticle_spin(own), radiances(:1), stat=stat, errmsg=errmsg)
    call expect("attached to another session")
    call reticle_open(other, client, height, width, PIXEL_TYPE)
    call reticle_release(other, own, stat, errmsg)
    call expect("attached to another session")
    call reticle_close(other)
    call reticle_status(session, "moves", text, stat)
    if (stat /= 0 .or. text /= "0") error stop "the session has no status"
    ! With no stat, a mistake stops the program.
    if (command_argument_count() > 0) call reticle_collect(closed, radiances)
  end subroutine make_mistakes
end program jobs
