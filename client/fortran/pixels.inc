! The routines that take pixels. reticle.F90 includes this module body once for each type.
!
! The library needs contiguous pixels, so a section is copied. A `contiguous` dummy should do that,
! but gfortran makes no copy of a section that `associate` has named, nor of an assumed-rank array.
! So the public routines pass a scene on to run_scene, whose dummy is `contiguous`, and
! describe_section copies the arrays of any rank.

  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int, c_int8_t, c_int16_t, &
    c_int32_t, c_int64_t, c_loc, c_size_t
  use reticle_c_binding, only: outcome
  use reticle_constants, only: PIXEL_TYPE
  use reticle_sampling, only: reticle_layer, reticle_samples, reticle_set
  use reticle_sessions, only: attach_images, check_extents, images, reticle_session, run_frame, &
    run_stack
  implicit none (type, external)
  private
  public :: reticle_attach, reticle_process, reticle_submit, reticle_compose, reticle_process_stack

  interface reticle_attach
    module procedure attach
  end interface reticle_attach

  interface reticle_process
    module procedure process
  end interface reticle_process

  interface reticle_submit
    module procedure submit
  end interface reticle_submit

  interface reticle_compose
    module procedure compose
  end interface reticle_compose

  interface reticle_process_stack
    module procedure process_stack
  end interface reticle_process_stack

contains

  ! Describes an array. The address is valid only if the array is a contiguous target.
  type(images) function describe(array)
    PIXEL, intent(in), target :: array(..)
    integer(c_int64_t) :: extents(15)
    extents = 1
    extents(:rank(array)) = shape(array, c_int64_t)
    describe%pixel_type = PIXEL_TYPE
    describe%sides = int(extents(:2))
    describe%count = product(extents(3:))
    describe%bytes = int(product(extents) * (storage_size(array) / 8), c_size_t)
    if (describe%bytes > 0) describe%address = c_loc(array)
  end function describe

  ! Describes an array that may be a section, which is then copied into `buffer`.
  type(images) function describe_section(array, buffer) result(described)
    PIXEL, intent(in), target :: array(..)
    PIXEL, allocatable, target, intent(out) :: buffer(:)
    described = describe(array)
    if (is_contiguous(array) .or. described%bytes <= 0) return
#define STATEMENT buffer = reshape(array, [size(array, kind=c_int64_t)])
#include "each_rank.inc"
    described%address = c_loc(buffer)
  end function describe_section

  ! Gives the session a set: masks(row, column, reticle), each pixel over `full_scale`. With any of
  ! `count` (100), `height`, `width` or `interpolation`, `masks` is one picture, which the node
  ! turns and resizes: reticle k is at 360 (k - 1) / count degrees. With `unsigned`, an integer
  ! of -1 is the largest of its size.
  subroutine attach(session, masks, set, full_scale, count, height, width, interpolation, stat, &
      errmsg, unsigned)
    type(reticle_session), intent(inout) :: session
    PIXEL, intent(in), target :: masks(..)
    type(reticle_set), intent(out) :: set
    real(c_double), intent(in), optional :: full_scale
    integer, intent(in), optional :: count, height, width
    integer(c_int), intent(in), optional :: interpolation
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    logical, intent(in), optional :: unsigned
    type(outcome) :: state
    PIXEL, allocatable, target :: buffer(:)
    if (rank(masks) < 2) call state%refuse("masks must have rows and columns")
    call check_extents(shape(masks), state)
    if (state%code == 0) call attach_images(session, describe_section(masks, buffer), set, &
      full_scale, count, height, width, interpolation, unsigned, state)
    call state%report(stat, errmsg)
  end subroutine attach

  ! Calls run_frame with a contiguous copy of the scene, if it needs one.
  subroutine run_scene(session, scene, layers, changes, samples, radiances, composed, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    PIXEL, intent(in), contiguous, target :: scene(:, :)
    type(reticle_layer), intent(in), optional :: layers(:)
    integer, intent(in), optional :: changes(:, :)
    type(reticle_samples), intent(in), optional :: samples
    real(c_double), intent(out), optional :: radiances(:), composed(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_frame(session, describe(scene), layers, changes, samples, radiances, composed, stat, &
      errmsg)
  end subroutine run_scene

  ! Gives a radiance for each sample. Each column of `changes` is a top, left, height and width:
  ! they promise that nothing else differs from the scene of the session's previous call.
  subroutine process(session, scene, samples, radiances, layers, changes, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    PIXEL, intent(in), target :: scene(:, :)
    type(reticle_samples), intent(in) :: samples
    real(c_double), intent(out) :: radiances(:)
    type(reticle_layer), intent(in), optional :: layers(:)
    integer, intent(in), optional :: changes(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_scene(session, scene, layers, changes, samples, radiances, stat=stat, &
      errmsg=errmsg)
  end subroutine process

  ! Sends a frame as reticle_process does, but leaves its radiances for reticle_collect.
  subroutine submit(session, scene, samples, layers, changes, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    PIXEL, intent(in), target :: scene(:, :)
    type(reticle_samples), intent(in) :: samples
    type(reticle_layer), intent(in), optional :: layers(:)
    integer, intent(in), optional :: changes(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_scene(session, scene, layers, changes, samples, stat=stat, errmsg=errmsg)
  end subroutine submit

  ! Gives the scene with its layers drawn, just as samples would read it.
  subroutine compose(session, scene, composed, layers, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    PIXEL, intent(in), target :: scene(:, :)
    real(c_double), intent(out) :: composed(:, :)
    type(reticle_layer), intent(in) :: layers(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_scene(session, scene, layers, composed=composed, stat=stat, errmsg=errmsg)
  end subroutine compose

  ! frames(row, column, frame) gives radiances(sample, frame). The frames may have more axes.
  subroutine process_stack(session, frames, samples, radiances, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    PIXEL, intent(in), target :: frames(..)
    type(reticle_samples), intent(in) :: samples
    real(c_double), intent(inout), target :: radiances(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    PIXEL, allocatable, target :: buffer(:)
    integer :: extents(rank(frames))
    extents = shape(frames)
    call check_extents([extents, shape(radiances)], state)
    if (state%code == 0) call run_stack(session, describe_section(frames, buffer), extents(3:), &
      samples, radiances, state)
    call state%report(stat, errmsg)
  end subroutine process_stack

#undef PIXEL
#undef PIXEL_TYPE
