! The parts of <reticle/c.h> that the module uses. That header says what each means.

module reticle_constants
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none (type, external)
  public
  private :: c_int

  integer(c_int), parameter :: reticle_ok = 0, reticle_cancelled = 1, &
    reticle_invalid_argument = 3, reticle_resource_exhausted = 8, &
    reticle_failed_precondition = 9, reticle_out_of_range = 11, reticle_internal = 13, &
    reticle_unavailable = 14, reticle_data_loss = 15, reticle_unauthenticated = 16
  integer(c_int), parameter :: reticle_uint8 = 101, reticle_uint16 = 102, &
    reticle_float32 = 103, reticle_float64 = 104, reticle_int8 = 105, reticle_int16 = 106, &
    reticle_int32 = 107, reticle_uint32 = 108
  integer(c_int), parameter :: reticle_row_major = 111, reticle_column_major = 112
  integer(c_int), parameter :: reticle_edge_error = 121, reticle_edge_zero = 122
  integer(c_int), parameter :: reticle_missing_nan = 131, reticle_missing_skip = 132
  integer(c_int), parameter :: reticle_nearest = 141, reticle_bilinear = 142, &
    reticle_bicubic = 143, reticle_area = 144
  integer(c_int), parameter :: reticle_add = 151, reticle_occlude = 152
end module reticle_constants

module reticle_c_binding
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_int, c_int32_t, &
    c_int64_t, c_null_char, c_ptr, c_size_t
  implicit none (type, external)
  public

  abstract interface
    integer(c_int) function create_handle(handle) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), intent(out) :: handle
    end function create_handle

    integer(c_int) function create_from(source, handle) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: source
      type(c_ptr), intent(out) :: handle
    end function create_from

    subroutine destroy_handle(handle) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: handle
    end subroutine destroy_handle

    integer(c_int) function change_handle(handle) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: handle
    end function change_handle

    integer(c_int) function set_text(handle, text) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: handle
      character(kind=c_char), intent(in) :: text(*)
    end function set_text

    integer(c_int) function set_integer(handle, number) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: handle
      integer(c_int), value, intent(in) :: number
    end function set_integer

    integer(c_int) function set_seconds(handle, seconds) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: handle
      real(c_double), value, intent(in) :: seconds
    end function set_seconds
  end interface

  procedure(create_handle), bind(c) :: reticle_client_options_create, &
    reticle_session_options_create, reticle_samples_create, reticle_scene_options_create
  procedure(create_from), bind(c) :: reticle_client_create, reticle_client_create_in_place, &
    reticle_session_status
  procedure(destroy_handle), bind(c) :: reticle_client_options_destroy, reticle_client_destroy, &
    reticle_session_options_destroy, reticle_session_destroy, reticle_set_destroy, &
    reticle_samples_destroy, reticle_scene_options_destroy, reticle_info_destroy
  procedure(change_handle), bind(c) :: reticle_scene_options_clear, reticle_scene_options_set_dark
  procedure(set_text), bind(c) :: reticle_client_options_set_target, &
    reticle_client_options_set_token, reticle_client_options_set_backend, &
    reticle_session_options_set_label
  procedure(set_integer), bind(c) :: reticle_client_options_set_device, &
    reticle_client_options_set_insecure, &
    reticle_client_options_set_threads, reticle_session_options_set_edge, &
    reticle_session_options_set_missing, reticle_session_release
  procedure(set_seconds), bind(c) :: reticle_client_options_set_timeout, &
    reticle_client_options_set_retry_budget

  interface
    type(c_ptr) function reticle_error_message() bind(c)
      import
      implicit none (type, external)
    end function reticle_error_message

    integer(c_size_t) function strlen(text) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: text
    end function strlen

    integer(c_int) function reticle_set_create(count, height, width, pixel_type, order, &
        full_scale, pixels, bytes, set) bind(c)
      import
      implicit none (type, external)
      integer(c_int32_t), value, intent(in) :: count, height, width
      integer(c_int), value, intent(in) :: pixel_type, order
      real(c_double), value, intent(in) :: full_scale
      type(c_ptr), value, intent(in) :: pixels
      integer(c_size_t), value, intent(in) :: bytes
      type(c_ptr), intent(out) :: set
    end function reticle_set_create

    integer(c_int) function reticle_session_create(client, height, width, pixel_type, order, &
        options, session) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: client, options
      integer(c_int32_t), value, intent(in) :: height, width
      integer(c_int), value, intent(in) :: pixel_type, order
      type(c_ptr), intent(out) :: session
    end function reticle_session_create

    integer(c_int) function reticle_session_attach(session, set, set_id) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, set
      integer(c_int32_t), intent(out) :: set_id
    end function reticle_session_attach

    integer(c_int) function reticle_session_attach_template(session, pattern, count, height, &
        width, interpolation, set_id) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, pattern
      integer(c_int32_t), value, intent(in) :: count, height, width
      integer(c_int), value, intent(in) :: interpolation
      integer(c_int32_t), intent(out) :: set_id
    end function reticle_session_attach_template

    integer(c_int) function reticle_samples_set_spin(samples, set_id, first, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: samples
      integer(c_int32_t), value, intent(in) :: set_id, first, count
    end function reticle_samples_set_spin

    integer(c_int) function reticle_samples_set_indices(samples, set_id, indices, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: samples
      integer(c_int32_t), value, intent(in) :: set_id
      integer(c_int32_t), intent(in) :: indices(*)
      integer(c_size_t), value, intent(in) :: count
    end function reticle_samples_set_indices

    integer(c_int) function reticle_samples_set_angles(samples, set_id, degrees, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: samples
      integer(c_int32_t), value, intent(in) :: set_id
      real(c_double), intent(in) :: degrees(*)
      integer(c_size_t), value, intent(in) :: count
    end function reticle_samples_set_angles

    integer(c_int) function reticle_samples_set_offsets(samples, dx, dy, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: samples
      real(c_double), intent(in) :: dx(*), dy(*)
      integer(c_size_t), value, intent(in) :: count
    end function reticle_samples_set_offsets

    integer(c_int) function reticle_scene_options_add_layer(options, set_id, image, dx, dy, &
        degrees, magnification, gain, mode) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: options
      integer(c_int32_t), value, intent(in) :: set_id, image
      real(c_double), value, intent(in) :: dx, dy, degrees, magnification, gain
      integer(c_int), value, intent(in) :: mode
    end function reticle_scene_options_add_layer

    integer(c_int) function reticle_scene_options_set_changes(options, rectangles, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: options
      integer(c_int32_t), intent(in) :: rectangles(*)
      integer(c_size_t), value, intent(in) :: count
    end function reticle_scene_options_set_changes

    integer(c_int) function reticle_session_process(session, pixels, bytes, options, samples, &
        radiances, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, pixels, options, samples
      integer(c_size_t), value, intent(in) :: bytes, count
      real(c_double), intent(out) :: radiances(*)
    end function reticle_session_process

    integer(c_int) function reticle_session_submit(session, pixels, bytes, options, samples) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, pixels, options, samples
      integer(c_size_t), value, intent(in) :: bytes
    end function reticle_session_submit

    integer(c_int) function reticle_session_collect(session, radiances, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session
      real(c_double), intent(out) :: radiances(*)
      integer(c_size_t), value, intent(in) :: count
    end function reticle_session_collect

    integer(c_int) function reticle_session_uncollected(session, frames, radiances) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session
      integer(c_size_t), intent(out) :: frames, radiances
    end function reticle_session_uncollected

    integer(c_int) function reticle_session_compose(session, pixels, bytes, options, composed, &
        count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, pixels, options
      integer(c_size_t), value, intent(in) :: bytes, count
      real(c_double), intent(out) :: composed(*)
    end function reticle_session_compose

    integer(c_int) function reticle_session_process_stack(session, frames, pixels, bytes, &
        samples, radiances, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, pixels, samples, radiances
      integer(c_int64_t), value, intent(in) :: frames
      integer(c_size_t), value, intent(in) :: bytes, count
    end function reticle_session_process_stack

    integer(c_int) function reticle_session_adjoint(session, rows, weights, count, samples, &
        images, pixels) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: session, samples, images
      integer(c_int64_t), value, intent(in) :: rows
      real(c_double), intent(in) :: weights(*)
      integer(c_size_t), value, intent(in) :: count, pixels
    end function reticle_session_adjoint

    integer(c_int) function reticle_info_text(info, name, text) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value, intent(in) :: info
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: text
    end function reticle_info_text
  end interface

  ! A subroutine's first error, whether from the library or from this module.
  type :: outcome
    integer :: code = 0
    character(:), allocatable :: message
  contains
    procedure :: note, refuse, report
  end type outcome

contains

  ! Fortran pads a string with blanks, and C ends one with a null.
  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1) :: to_c
    to_c = trim(text) // c_null_char
  end function to_c

  subroutine copy_from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [strlen(address)])
    allocate (character(size(letters)) :: text)
    if (size(letters) > 0) text = transfer(letters, text)
  end subroutine copy_from_c

  ! Records the code that one of the library's functions returned.
  subroutine note(self, code)
    class(outcome), intent(inout) :: self
    integer(c_int), intent(in) :: code
    if (code == 0 .or. self%code /= 0) return
    self%code = code
    call copy_from_c(reticle_error_message(), self%message)
  end subroutine note

  ! Records an invalid argument. `form` is the message, or with `numbers`, its format.
  subroutine refuse(self, form, numbers)
    use reticle_constants, only: reticle_invalid_argument
    class(outcome), intent(inout) :: self
    character(*), intent(in) :: form
    integer, intent(in), optional :: numbers(:)
    character(512) :: line
    if (self%code /= 0) return
    line = form
    if (present(numbers)) write (line, "(" // form // ")") numbers
    self%code = reticle_invalid_argument
    self%message = trim(line)
  end subroutine refuse

  subroutine report(self, stat, errmsg)
    class(outcome), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(stat)) stat = self%code
    if (self%code == 0) return
    if (present(errmsg)) errmsg = self%message
    if (.not. present(stat)) error stop "reticle: " // self%message
  end subroutine report
end module reticle_c_binding
