! Samples and layers, which are plain values until a frame is sent.

module reticle_sampling
  use reticle_c_binding
  use reticle_constants, only: reticle_add
  implicit none (type, external)
  private
  public :: reticle_set, reticle_samples, reticle_layer
  public :: reticle_spin, reticle_indices, reticle_angles, reticle_at
  public :: put_samples, put_layers, count_samples

  ! A set that is attached to a session.
  type :: reticle_set
    integer(c_int32_t) :: id = 0
    integer :: count = 0  ! How many reticles it has.
  end type reticle_set

  ! The mask positions of one frame. The functions below make them.
  type :: reticle_samples
    private
    type(reticle_set) :: set
    integer :: first = 1, count = 0
    integer, allocatable :: indices(:)
    real(c_double), allocatable :: degrees(:), dx(:), dy(:)
  end type reticle_samples

  ! An image of a set, drawn over a scene. docs/layers.md defines it.
  type :: reticle_layer
    type(reticle_set) :: set
    integer :: index = 1
    real(c_double) :: dx = 0, dy = 0, angle = 0, scale = 1, gain = 1
    integer :: mode = reticle_add
  end type reticle_layer

  ! Moves samples dx pixels right and dy up: all at one offset, or each at its own.
  interface reticle_at
    module procedure at_one, at_each
  end interface reticle_at

contains

  ! Samples `count` reticles from `first`, wrapping at the end of the set; by default, all of them.
  pure type(reticle_samples) function reticle_spin(set, first, count) result(samples)
    type(reticle_set), intent(in) :: set
    integer, intent(in), optional :: first, count
    samples%set = set
    samples%count = set%count
    if (present(first)) samples%first = first
    if (present(count)) samples%count = count
  end function reticle_spin

  ! Samples any reticles of the set.
  pure type(reticle_samples) function reticle_indices(set, indices) result(samples)
    type(reticle_set), intent(in) :: set
    integer, intent(in) :: indices(:)
    samples%set = set
    samples%count = size(indices)
    allocate (samples%indices, source=indices)
  end function reticle_indices

  ! Samples a template at any angles, counter-clockwise.
  pure type(reticle_samples) function reticle_angles(set, degrees) result(samples)
    type(reticle_set), intent(in) :: set
    real(c_double), intent(in) :: degrees(:)
    samples%set = set
    samples%count = size(degrees)
    allocate (samples%degrees, source=degrees)
  end function reticle_angles

  pure type(reticle_samples) function at_one(masks, dx, dy) result(samples)
    type(reticle_samples), intent(in) :: masks
    real(c_double), intent(in) :: dx, dy
    samples = at_each(masks, [dx], [dy])
  end function at_one

  pure type(reticle_samples) function at_each(masks, dx, dy) result(samples)
    type(reticle_samples), intent(in) :: masks
    real(c_double), intent(in) :: dx(:), dy(:)
    samples = masks
    samples%dx = dx
    samples%dy = dy
  end function at_each

  pure integer function count_samples(samples)
    type(reticle_samples), intent(in) :: samples
    count_samples = samples%count
  end function count_samples

  ! Indices are checked here because the library's message would count them from 0.
  subroutine check_indices(set, indices, state)
    type(reticle_set), intent(in) :: set
    integer, intent(in) :: indices(:)
    type(outcome), intent(inout) :: state
    integer :: i
    if (set%id == 0) call state%refuse("the set is not attached")
    do i = 1, size(indices)
      if (indices(i) >= 1 .and. indices(i) <= set%count) cycle
      call state%refuse("'there is no reticle ', i0, '; the set has ', i0, ', counted from 1'", &
        [indices(i), set%count])
      return
    end do
  end subroutine check_indices

  ! Copies the samples into the C library's reticle_samples.
  subroutine put_samples(samples, handle, state)
    type(reticle_samples), intent(in) :: samples
    type(c_ptr), intent(in) :: handle
    type(outcome), intent(inout) :: state
    if (allocated(samples%degrees)) then
      call state%note(reticle_samples_set_angles(handle, samples%set%id, samples%degrees, &
        size(samples%degrees, kind=c_size_t)))
    else if (allocated(samples%indices)) then
      call check_indices(samples%set, samples%indices, state)
      if (state%code /= 0) return
      call state%note(reticle_samples_set_indices(handle, samples%set%id, &
        int(samples%indices - 1, c_int32_t), size(samples%indices, kind=c_size_t)))
    else
      call check_indices(samples%set, [samples%first], state)
      if (state%code /= 0) return
      call state%note(reticle_samples_set_spin(handle, samples%set%id, &
        int(samples%first - 1, c_int32_t), int(samples%count, c_int32_t)))
    end if
    if (.not. allocated(samples%dx)) return
    if (size(samples%dx) /= size(samples%dy)) then
      call state%refuse("'dx has ', i0, ' values, and dy ', i0", &
        [size(samples%dx), size(samples%dy)])
      return
    end if
    call state%note(reticle_samples_set_offsets(handle, samples%dx, samples%dy, &
      size(samples%dx, kind=c_size_t)))
  end subroutine put_samples

  ! Adds the layers to the C library's reticle_scene_options.
  subroutine put_layers(layers, handle, state)
    type(reticle_layer), intent(in) :: layers(:)
    type(c_ptr), intent(in) :: handle
    type(outcome), intent(inout) :: state
    integer :: i
    do i = 1, size(layers)
      associate (layer => layers(i))
        call check_indices(layer%set, [layer%index], state)
        if (state%code /= 0) return
        call state%note(reticle_scene_options_add_layer(handle, layer%set%id, &
          int(layer%index - 1, c_int32_t), layer%dx, layer%dy, layer%angle, layer%scale, &
          layer%gain, int(layer%mode, c_int)))
      end associate
    end do
  end subroutine put_layers
end module reticle_sampling
