! Reticle for Fortran 2018. Compile this one file with your program, `use reticle`, and link with
! -lreticle. docs/fortran.md describes it.
!
! An image is pixels(row, column), with row 1 on top, and images follow along a third axis. Rows,
! columns and reticles count from 1. A subroutine's `stat` and `errmsg` are like those of
! `allocate`: without `stat`, an error stops the program with its message.

#include "c_binding.inc"
#include "real_arrays.inc"
#include "samples.inc"
#include "sessions.inc"

! The routines that take pixels, once for each type.

module reticle_pixels_int8
#define PIXEL integer(c_int8_t)
#define PIXEL_TYPE reticle_uint8
#include "pixels.inc"
end module reticle_pixels_int8

module reticle_pixels_int16
#define PIXEL integer(c_int16_t)
#define PIXEL_TYPE reticle_uint16
#include "pixels.inc"
end module reticle_pixels_int16

module reticle_pixels_int32
#define PIXEL integer(c_int32_t)
#define PIXEL_TYPE reticle_uint32
#include "pixels.inc"
end module reticle_pixels_int32

module reticle_pixels_real32
#define PIXEL real(c_float)
#define PIXEL_TYPE reticle_float32
#include "pixels.inc"
end module reticle_pixels_real32

module reticle_pixels_real64
#define PIXEL real(c_double)
#define PIXEL_TYPE reticle_float64
#include "pixels.inc"
end module reticle_pixels_real64

module reticle
  use reticle_constants
  use reticle_sampling, only: reticle_set, reticle_samples, reticle_layer, &
    reticle_spin, reticle_indices, reticle_angles, reticle_at
  use reticle_sessions, only: reticle_client, reticle_session, reticle_connect, reticle_open, &
    reticle_close, reticle_release, reticle_process, reticle_submit, reticle_collect, &
    reticle_uncollected, reticle_compose, reticle_adjoint, reticle_status
  use reticle_pixels_int8
  use reticle_pixels_int16
  use reticle_pixels_int32
  use reticle_pixels_real32
  use reticle_pixels_real64
  implicit none (type, external)
  public
end module reticle
