#include <algorithm>
#include <variant>
#include <vector>

#include "client/c/handles.h"
#include "core/model/strides.h"
#include "reticle/embedded.h"

// NOLINTNEXTLINE(readability-identifier-naming): the header names it.
struct reticle_stack {
  struct Strided {
    reticle::Stack::Strides strides;
    int64_t height = 0;
    int64_t width = 0;
    // From the farthest pixel to the end of the memory. A pixel's size comes with the session.
    int64_t room = INT64_MAX;
  };
  struct Reader {
    int64_t frames;
    reticle_read_frames read;
    void* state;
  };

  std::variant<Strided, Reader> source;
};

namespace reticle::c {
namespace {

constexpr int64_t kMostAxes = 64;

absl::Status CheckFrames(int64_t frames) {
  if (frames >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a stack cannot have ", frames, " frames"));
}

absl::Status LeavesMemory() {
  return absl::InvalidArgumentError("the stack's offset, lengths and strides leave its memory");
}

// How many bytes there are from the start of the farthest pixel to the end of the memory.
absl::StatusOr<int64_t> RoomAfter(std::span<const Stack::Axis> axes, int64_t offset, size_t bytes) {
  int64_t nearest = offset;
  int64_t farthest = offset;
  for (const Stack::Axis axis : axes) {
    int64_t& end = axis.stride < 0 ? nearest : farthest;
    int64_t reach = 0;
    if (__builtin_mul_overflow(axis.length - 1, axis.stride, &reach) ||
        __builtin_add_overflow(end, reach, &end)) {
      return LeavesMemory();
    }
  }
  if (nearest < 0 || !std::in_range<int64_t>(bytes) || std::cmp_greater_equal(farthest, bytes)) {
    return LeavesMemory();
  }
  return static_cast<int64_t>(bytes) - farthest;
}

absl::StatusOr<Stack> ToStack(const reticle_stack::Strided& strided, const ImageFormat& format) {
  if (strided.height != format.shape.height || strided.width != format.shape.width) {
    return absl::InvalidArgumentError(
        absl::StrCat("the stack's frames are ", strided.height, " x ", strided.width,
                     ", but the session was opened for ", ToString(format.shape)));
  }
  if (strided.room < PixelBytes(format.type)) return LeavesMemory();
  return Stack(format.type, strided.strides);
}

absl::StatusOr<Stack> ToStack(const reticle_stack::Reader& reader, const ImageFormat& format) {
  auto read = [reader, format, frame = std::vector<std::byte>()](
                  int64_t first, int64_t count, std::span<std::byte> pixels) mutable {
    RETICLE_RETURN_IF_ERROR(CheckCallback(
        reader.read(reader.state, first, count, pixels.data(), pixels.size()), "read"));
    for (int64_t i = 0; i < count && format.is_column_major(); ++i) {
      std::byte* const place = &pixels[i * format.bytes()];
      frame.assign(place, place + format.bytes());
      format.ToRows(frame.data(), place);
    }
    return absl::OkStatus();
  };
  return Stack(format.type, Stack::Reader{reader.frames, std::move(read)});
}

}  // namespace

absl::Status CheckPackedStack(const reticle_session& session, int64_t frames, const void* pixels,
                              size_t bytes, const reticle_samples* samples, const double* radiances,
                              size_t count) {
  RETICLE_REQUIRE(samples);
  RETICLE_RETURN_IF_ERROR(CheckFrames(frames));
  RETICLE_RETURN_IF_ERROR(session.scenes.format().Check(pixels, bytes, frames));
  return CheckRadiances(radiances, count, frames, samples->samples.count);
}

}  // namespace reticle::c

int reticle_session_process_stack(reticle_session* session, int64_t frames, const void* pixels,
                                  size_t bytes, const reticle_samples* samples, double* radiances,
                                  size_t count) {
  return reticle::c::CallSession(session, [&] {
    RETICLE_RETURN_IF_ERROR(
        reticle::c::CheckPackedStack(*session, frames, pixels, bytes, samples, radiances, count));
    return session->session.ProcessStack(
        session->scenes.format().AsStack(pixels, frames).At(samples->frame_offsets),
        samples->samples, [&](int64_t /*first*/, int64_t /*frames*/, std::span<const double> rows) {
          radiances = std::ranges::copy(rows, radiances).out;
          return absl::OkStatus();
        });
  });
}

int reticle_stack_create_strided(const void* memory, size_t bytes, int64_t offset,
                                 const int64_t* lengths, const int64_t* strides, size_t axes,
                                 reticle_stack** stack) {
  return reticle::c::Create(stack, [&]() -> absl::StatusOr<reticle_stack> {
    RETICLE_RETURN_IF_ERROR(reticle::c::CheckList("lengths", lengths, axes, reticle::c::kMostAxes));
    RETICLE_REQUIRE(strides);
    if (axes < 2)
      return absl::InvalidArgumentError("a stack has at least 2 axes: rows and columns");
    std::vector<reticle::Stack::Axis> all;
    for (size_t i = 0; i < axes; ++i) {
      if (lengths[i] < 0) {
        return absl::InvalidArgumentError(absl::StrCat("axis ", i, " has the length ", lengths[i]));
      }
      all.push_back({lengths[i], strides[i]});
    }
    reticle_stack::Strided strided{
        {nullptr, {all.begin(), all.end() - 2}, strides[axes - 2], strides[axes - 1]},
        lengths[axes - 2],
        lengths[axes - 1]};
    if (std::count(lengths, lengths + axes, 0) == 0) {
      RETICLE_REQUIRE(memory);
      RETICLE_ASSIGN_OR_RETURN(strided.room, reticle::c::RoomAfter(all, offset, bytes));
      strided.strides.first_pixel = static_cast<const std::byte*>(memory) + offset;
    }
    return reticle_stack{std::move(strided)};
  });
}

int reticle_stack_create_from_reader(int64_t frames, reticle_read_frames read, void* state,
                                     reticle_stack** stack) {
  return reticle::c::Create(stack, [&]() -> absl::StatusOr<reticle_stack> {
    RETICLE_REQUIRE(read);
    RETICLE_RETURN_IF_ERROR(reticle::c::CheckFrames(frames));
    return reticle_stack{reticle_stack::Reader{frames, read, state}};
  });
}

void reticle_stack_destroy(reticle_stack* stack) { delete stack; }

int reticle_session_stream_stack(reticle_session* session, const reticle_stack* stack,
                                 const reticle_samples* samples, reticle_take_rows take,
                                 void* state) {
  return reticle::c::CallSession(session, [&] {
    RETICLE_REQUIRE(stack);
    RETICLE_REQUIRE(samples);
    RETICLE_REQUIRE(take);
    const auto convert = [&](const auto& source) {
      return reticle::c::ToStack(source, session->scenes.format());
    };
    RETICLE_ASSIGN_OR_RETURN(const reticle::Stack frames, std::visit(convert, stack->source));
    return session->session.ProcessStack(
        frames.At(samples->frame_offsets), samples->samples,
        [&](int64_t first, int64_t count, std::span<const double> rows) {
          return reticle::c::CheckCallback(take(state, first, count, rows.data(), rows.size()),
                                           "take");
        });
  });
}

int reticle_session_process_strided_on_gpu(reticle_session* session, const reticle_stack* stack,
                                           const reticle_samples* samples, double* radiances,
                                           size_t count, void* stream) {
  return reticle::c::CallSession(session, [&] {
    RETICLE_REQUIRE(stack);
    RETICLE_REQUIRE(samples);
    const auto* strided = std::get_if<reticle_stack::Strided>(&stack->source);
    if (strided == nullptr) return absl::InvalidArgumentError("a reader's frames are on the host");
    const reticle::c::ImageFormat& format = session->scenes.format();
    RETICLE_RETURN_IF_ERROR(reticle::c::ToStack(*strided, format).status());
    RETICLE_ASSIGN_OR_RETURN(const int64_t frames, reticle::CountFrames(strided->strides));
    RETICLE_RETURN_IF_ERROR(
        reticle::c::CheckRadiances(radiances, count, frames, samples->samples.count));
    const reticle::Stack on_gpu =
        reticle::OnGpu(format.type, format.shape, strided->strides, stream);
    return session->session.ProcessStackOnGpu(on_gpu.At(samples->frame_offsets), samples->samples,
                                              {radiances, count});
  });
}
