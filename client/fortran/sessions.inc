! Clients and sessions, and the routines on them that do not depend on the type of the pixels.

module reticle_sessions
  use, intrinsic :: iso_c_binding, only: c_associated, c_int8_t, c_null_ptr
  use reticle_c_binding
  use reticle_constants
  use reticle_real_arrays
  use reticle_sampling
  implicit none (type, external)
  private
  public :: reticle_client, reticle_session, reticle_connect, reticle_open, reticle_close
  public :: reticle_release, reticle_process, reticle_submit, reticle_collect
  public :: reticle_uncollected, reticle_compose, reticle_adjoint, reticle_status
  public :: images, attach_images, check_extents, run_frame, run_stack

  ! A pool of nodes, or an engine in this process. Copies share a handle: close only one.
  type :: reticle_client
    private
    type(c_ptr) :: handle = c_null_ptr
  end type reticle_client

  ! One simulation's scene and sets, for one thread at a time. Close only one of its copies.
  type :: reticle_session
    private
    type(c_ptr) :: handle = c_null_ptr, samples = c_null_ptr, options = c_null_ptr
    integer :: sides(2) = 0  ! The extents of the caller's arrays.
    integer(c_int) :: pixel_type = 0, order = 0  ! The type is unsigned, as in `images`.
    ! `changes` are relative to the last scene, and so are ignored if this module refused that.
    logical :: previous_was_sent = .false.
  end type reticle_session

  ! Describes a contiguous array of the caller's, or with no type, a dark scene. An array of
  ! integers gets the library's unsigned type of the same size.
  type :: images
    type(c_ptr) :: address = c_null_ptr
    integer(c_int) :: pixel_type = 0
    integer(c_size_t) :: bytes = 0
    integer :: sides(2) = 0
    integer(c_int64_t) :: count = 0
  end type images

  interface reticle_close
    module procedure close_client, close_session
  end interface reticle_close

  ! These three take layers over darkness. pixels.inc adds the forms that take a scene.
  interface reticle_process
    module procedure process_layers
  end interface reticle_process

  interface reticle_submit
    module procedure submit_layers
  end interface reticle_submit

  interface reticle_compose
    module procedure compose_layers
  end interface reticle_compose

contains

  ! Makes a client of the pool at `target`, or in RETICLE_TARGET. With neither, or with `in_place`,
  ! it computes in this process. Times are in seconds. TLS is set by the environment. Without TLS, a
  ! token leaves this host only with `insecure`.
  subroutine reticle_connect(client, target, token, timeout, retry_budget, in_place, backend, &
      device, threads, stat, errmsg, insecure)
    type(reticle_client), intent(inout) :: client
    character(*), intent(in), optional :: target, token, backend
    real(c_double), intent(in), optional :: timeout, retry_budget
    logical, intent(in), optional :: in_place, insecure
    integer, intent(in), optional :: device, threads
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    type(c_ptr) :: options
    logical :: here
    call close_client(client)
    call state%note(reticle_client_options_create(options))
    if (present(target)) call state%note(reticle_client_options_set_target(options, to_c(target)))
    if (present(token)) call state%note(reticle_client_options_set_token(options, to_c(token)))
    if (present(insecure)) then
      call state%note(reticle_client_options_set_insecure(options, &
        merge(1_c_int, 0_c_int, insecure)))
    end if
    if (present(timeout)) call state%note(reticle_client_options_set_timeout(options, timeout))
    if (present(retry_budget)) then
      call state%note(reticle_client_options_set_retry_budget(options, retry_budget))
    end if
    if (present(backend)) then
      call state%note(reticle_client_options_set_backend(options, to_c(backend)))
    end if
    if (present(device)) then
      call state%note(reticle_client_options_set_device(options, int(device, c_int)))
    end if
    if (present(threads)) then
      call state%note(reticle_client_options_set_threads(options, int(threads, c_int)))
    end if
    here = .false.
    if (present(in_place)) here = in_place
    if (state%code == 0 .and. here) then
      call state%note(reticle_client_create_in_place(options, client%handle))
    else if (state%code == 0) then
      call state%note(reticle_client_create(options, client%handle))
    end if
    call reticle_client_options_destroy(options)
    call state%report(stat, errmsg)
  end subroutine reticle_connect

  subroutine close_client(client)
    type(reticle_client), intent(inout) :: client
    call reticle_client_destroy(client%handle)
    client = reticle_client()
  end subroutine close_client

  ! With order = reticle_row_major, all the session's images are pixels(column, row).
  subroutine reticle_open(session, client, height, width, pixel_type, order, edge, missing, label, &
      stat, errmsg)
    type(reticle_session), intent(inout) :: session
    type(reticle_client), intent(in) :: client
    integer, intent(in) :: height, width
    integer(c_int), intent(in) :: pixel_type
    integer(c_int), intent(in), optional :: order, edge, missing
    character(*), intent(in), optional :: label
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    type(c_ptr) :: options
    call close_session(session)
    session%pixel_type = pixel_type
    if (pixel_type == reticle_int8) session%pixel_type = reticle_uint8
    if (pixel_type == reticle_int16) session%pixel_type = reticle_uint16
    if (pixel_type == reticle_int32) session%pixel_type = reticle_uint32
    session%order = reticle_column_major
    if (present(order)) session%order = order
    session%sides = in_order(session, [height, width])
    if (.not. c_associated(client%handle)) call state%refuse("the client is not connected")
    if (pixel_type > reticle_uint32) call state%refuse("pixel_type is none of the module's types")
    call state%note(reticle_session_options_create(options))
    if (present(edge)) call state%note(reticle_session_options_set_edge(options, edge))
    if (present(missing)) call state%note(reticle_session_options_set_missing(options, missing))
    if (present(label)) call state%note(reticle_session_options_set_label(options, to_c(label)))
    call state%note(reticle_samples_create(session%samples))
    call state%note(reticle_scene_options_create(session%options))
    if (state%code == 0) then
      call state%note(reticle_session_create(client%handle, int(height, c_int32_t), &
        int(width, c_int32_t), pixel_type, session%order, options, session%handle))
    end if
    call reticle_session_options_destroy(options)
    if (state%code /= 0) call close_session(session)
    call state%report(stat, errmsg)
  end subroutine reticle_open

  subroutine close_session(session)
    type(reticle_session), intent(inout) :: session
    call reticle_session_destroy(session%handle)
    call reticle_samples_destroy(session%samples)
    call reticle_scene_options_destroy(session%options)
    session = reticle_session()
  end subroutine close_session

  ! Turns a height and a width into an array's extents, or back.
  pure function in_order(session, sides)
    type(reticle_session), intent(in) :: session
    integer, intent(in) :: sides(2)
    integer :: in_order(2)
    in_order = merge(sides(2:1:-1), sides, session%order == reticle_row_major)
  end function in_order

  subroutine check_open(session, state)
    type(reticle_session), intent(in) :: session
    type(outcome), intent(inout) :: state
    if (.not. c_associated(session%handle)) call state%refuse("the session is not open")
  end subroutine check_open

  subroutine check_sides(session, name, sides, state)
    type(reticle_session), intent(in) :: session
    character(*), intent(in) :: name
    integer, intent(in) :: sides(2)
    type(outcome), intent(inout) :: state
    if (all(sides == session%sides)) return
    call state%refuse("'" // name // " is (', i0, ', ', i0, '), but the session takes (', i0, " // &
      "', ', i0, ')'", [sides, session%sides])
  end subroutine check_sides

  ! The last extent of an assumed-size array is -1.
  subroutine check_extents(extents, state)
    integer, intent(in) :: extents(:)
    type(outcome), intent(inout) :: state
    if (all(extents >= 0)) return
    call state%refuse("the array is of assumed size; pass a section, such as a(:, :, 1:n)")
  end subroutine check_extents

  subroutine check_scenes(session, scenes, state)
    type(reticle_session), intent(in) :: session
    type(images), intent(in) :: scenes
    type(outcome), intent(inout) :: state
    character(*), parameter :: kinds(reticle_uint8:reticle_uint32) = [character(14) :: &
      "integer(int8)", "integer(int16)", "real(real32)", "real(real64)", "", "", "", &
      "integer(int32)"]
    call check_open(session, state)
    if (state%code /= 0 .or. scenes%pixel_type == 0) return
    call check_sides(session, "the scene", scenes%sides, state)
    if (scenes%pixel_type == session%pixel_type) return
    call state%refuse("the scene is " // trim(kinds(scenes%pixel_type)) // &
      ", but the session was opened for " // trim(kinds(session%pixel_type)))
  end subroutine check_scenes

  ! The type of masks whose integers are signed. Bytes with no negative value count as unsigned,
  ! since the library keeps those compact.
  integer(c_int) function signed_type(masks)
    type(images), intent(in) :: masks
    integer(c_int8_t), pointer :: bytes(:)
    signed_type = masks%pixel_type
    if (masks%pixel_type == reticle_uint16) signed_type = reticle_int16
    if (masks%pixel_type == reticle_uint32) signed_type = reticle_int32
    if (masks%pixel_type /= reticle_uint8 .or. masks%bytes == 0) return
    call c_f_pointer(masks%address, bytes, [masks%bytes])
    if (any(bytes < 0)) signed_type = reticle_int8
  end function signed_type

  ! Any of `count`, `height`, `width` and `interpolation` makes `given` a template.
  subroutine attach_images(session, given, set, full_scale, count, height, width, interpolation, &
      unsigned, state)
    type(reticle_session), intent(inout) :: session
    type(images), intent(in) :: given
    type(reticle_set), intent(out) :: set
    logical, intent(in), optional :: unsigned
    real(c_double), intent(in), optional :: full_scale
    integer, intent(in), optional :: count, height, width
    integer(c_int), intent(in), optional :: interpolation
    type(outcome), intent(inout) :: state
    type(c_ptr) :: pixels
    integer(c_int32_t) :: sides(2), reticles
    integer(c_int) :: method
    real(c_double) :: divisor
    type(images) :: masks
    logical :: is_signed
    call check_open(session, state)
    if (state%code /= 0) return
    is_signed = .true.
    if (present(unsigned)) is_signed = .not. unsigned
    masks = given
    if (is_signed) masks%pixel_type = signed_type(given)
    divisor = 1
    if (present(full_scale)) divisor = full_scale
    sides = int(in_order(session, masks%sides), c_int32_t)
    reticles = int(min(masks%count, int(huge(reticles), c_int64_t)), c_int32_t)
    call state%note(reticle_set_create(reticles, sides(1), sides(2), masks%pixel_type, &
      session%order, divisor, masks%address, masks%bytes, pixels))
    if (state%code /= 0) return
    if (present(count) .or. present(height) .or. present(width) .or. present(interpolation)) then
      reticles = 100
      method = reticle_area
      if (present(count)) reticles = int(count, c_int32_t)
      if (present(height)) sides(1) = int(height, c_int32_t)
      if (present(width)) sides(2) = int(width, c_int32_t)
      if (present(interpolation)) method = interpolation
      call state%note(reticle_session_attach_template(session%handle, pixels, reticles, sides(1), &
        sides(2), method, set%id))
    else
      call state%note(reticle_session_attach(session%handle, pixels, set%id))
    end if
    if (state%code == 0) set = reticle_set(set%id, reticles)
    call reticle_set_destroy(pixels)
  end subroutine attach_images

  ! Undoes one attach.
  subroutine reticle_release(session, set, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    type(reticle_set), intent(in) :: set
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    call check_open(session, state)
    if (state%code == 0) call state%note(reticle_session_release(session%handle, set%id))
    call state%report(stat, errmsg)
  end subroutine reticle_release

  ! Composes the frame if `composed` is present, processes it if `radiances` is, or else submits it.
  subroutine run_frame(session, scene, layers, changes, samples, radiances, composed, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    type(images), intent(in) :: scene
    type(reticle_layer), intent(in), optional :: layers(:)
    integer, intent(in), optional :: changes(:, :)
    type(reticle_samples), intent(in), optional :: samples
    real(c_double), intent(out), optional :: radiances(:), composed(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    call check_scenes(session, scene, state)
    if (present(composed)) call check_sides(session, "composed", shape(composed), state)
    if (present(samples)) call put_samples(samples, session%samples, state)
    call state%note(reticle_scene_options_clear(session%options))
    if (scene%pixel_type == 0) call state%note(reticle_scene_options_set_dark(session%options))
    if (present(layers)) call put_layers(layers, session%options, state)
    if (present(changes)) call put_changes(session, changes, state)
    session%previous_was_sent = state%code == 0
    if (state%code /= 0) then
      continue
    else if (present(composed)) then
      call state%note(reticle_session_compose(session%handle, scene%address, scene%bytes, &
        session%options, composed, size(composed, kind=c_size_t)))
    else if (present(radiances)) then
      call state%note(reticle_session_process(session%handle, scene%address, scene%bytes, &
        session%options, session%samples, radiances, size(radiances, kind=c_size_t)))
    else
      call state%note(reticle_session_submit(session%handle, scene%address, scene%bytes, &
        session%options, session%samples))
    end if
    call state%report(stat, errmsg)
  end subroutine run_frame

  subroutine put_changes(session, changes, state)
    type(reticle_session), intent(in) :: session
    integer, intent(in) :: changes(:, :)
    type(outcome), intent(inout) :: state
    integer(c_int32_t), allocatable :: rectangles(:, :)
    integer :: i, sides(2)
    if (size(changes, 1) /= 4) then
      call state%refuse("each column of changes must be a top, a left, a height and a width")
      return
    end if
    ! The library's message would count from 0, and it is not given the changes that are ignored.
    sides = in_order(session, session%sides)
    do i = 1, size(changes, 2)
      if (all(changes(:, i) >= 1)) then
        if (all(changes(3:4, i) <= sides - (changes(1:2, i) - 1))) cycle
      end if
      call state%refuse("'change ', i0, ', (', 3(i0, ', '), i0, '), is empty or not " // &
        "inside the scene, whose rows and columns count from 1'", [i, changes(:, i)])
      return
    end do
    if (.not. session%previous_was_sent) return
    allocate (rectangles, source=int(changes, c_int32_t))
    rectangles(1:2, :) = rectangles(1:2, :) - 1_c_int32_t
    call state%note(reticle_scene_options_set_changes(session%options, rectangles, &
      size(rectangles, kind=c_size_t)))
  end subroutine put_changes

  subroutine process_layers(session, samples, radiances, layers, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    type(reticle_samples), intent(in) :: samples
    real(c_double), intent(out) :: radiances(:)
    type(reticle_layer), intent(in) :: layers(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_frame(session, images(), layers, samples=samples, radiances=radiances, stat=stat, &
      errmsg=errmsg)
  end subroutine process_layers

  subroutine submit_layers(session, samples, layers, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    type(reticle_samples), intent(in) :: samples
    type(reticle_layer), intent(in) :: layers(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_frame(session, images(), layers, samples=samples, stat=stat, errmsg=errmsg)
  end subroutine submit_layers

  subroutine compose_layers(session, composed, layers, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    real(c_double), intent(out) :: composed(:, :)
    type(reticle_layer), intent(in) :: layers(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call run_frame(session, images(), layers, composed=composed, stat=stat, errmsg=errmsg)
  end subroutine compose_layers

  ! Waits for the oldest frame that was submitted and is not yet collected.
  subroutine reticle_collect(session, radiances, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    real(c_double), intent(out) :: radiances(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    call check_open(session, state)
    call state%note(reticle_session_collect(session%handle, radiances, &
      size(radiances, kind=c_size_t)))
    call state%report(stat, errmsg)
  end subroutine reticle_collect

  ! How many frames are still to be collected. A session that is not open has none.
  integer function reticle_uncollected(session)
    type(reticle_session), intent(in) :: session
    integer(c_size_t) :: frames, radiances
    if (reticle_session_uncollected(session%handle, frames, radiances) /= reticle_ok) frames = 0
    reticle_uncollected = int(frames)
  end function reticle_uncollected

  ! `extents` are those of the frames after the first two.
  subroutine run_stack(session, frames, extents, samples, radiances, state)
    type(reticle_session), intent(inout) :: session
    type(images), intent(in) :: frames
    integer, intent(in) :: extents(:)
    type(reticle_samples), intent(in) :: samples
    real(c_double), intent(inout), target :: radiances(..)
    type(outcome), intent(inout) :: state
    real(c_double), allocatable, target :: buffer(:)
    type(c_ptr) :: address
    call check_scenes(session, frames, state)
    call put_samples(samples, session%samples, state)
    call check_shape("radiances", shape(radiances), [count_samples(samples), extents], state)
    if (state%code /= 0) return
    address = room_for(radiances, buffer)
    call state%note(reticle_session_process_stack(session%handle, frames%count, frames%address, &
      frames%bytes, session%samples, address, size(radiances, kind=c_size_t)))
    if (state%code == 0 .and. allocated(buffer)) call scatter(buffer, radiances)
  end subroutine run_stack

  ! The transpose of reticle_process: the sum of each sample's reticle, times its weight.
  ! weights(sample) gives images(row, column), and any further axes of the two are the same.
  subroutine reticle_adjoint(session, weights, samples, images, stat, errmsg)
    type(reticle_session), intent(inout) :: session
    real(c_double), intent(in) :: weights(..)
    type(reticle_samples), intent(in) :: samples
    real(c_double), intent(inout), target :: images(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    real(c_double), allocatable, target :: buffer(:)
    type(c_ptr) :: address
    integer :: extents(rank(weights))
    extents = shape(weights)
    call check_open(session, state)
    call check_extents([extents, shape(images)], state)
    call put_samples(samples, session%samples, state)
    call check_shape("weights", extents, [count_samples(samples), extents(2:)], state)
    call check_shape("images", shape(images), [session%sides, extents(2:)], state)
    if (state%code == 0) then
      address = room_for(images, buffer)
      call state%note(reticle_session_adjoint(session%handle, &
        product(int(extents(2:), c_int64_t)), flattened(weights), size(weights, kind=c_size_t), &
        session%samples, address, size(images, kind=c_size_t)))
    end if
    if (state%code == 0 .and. allocated(buffer)) call scatter(buffer, images)
    call state%report(stat, errmsg)
  end subroutine reticle_adjoint

  ! Gives a fact about the session, such as "address", "moves" or "node.backend".
  subroutine reticle_status(session, name, text, stat, errmsg)
    type(reticle_session), intent(in) :: session
    character(*), intent(in) :: name
    character(:), allocatable, intent(out) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    type(c_ptr) :: info, fact
    call check_open(session, state)
    call state%note(reticle_session_status(session%handle, info))
    call state%note(reticle_info_text(info, to_c(name), fact))
    text = ""
    if (state%code == 0) call copy_from_c(fact, text)
    call reticle_info_destroy(info)
    call state%report(stat, errmsg)
  end subroutine reticle_status
end module reticle_sessions
