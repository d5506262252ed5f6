// The functions of reticle._native that send frames, stacks and adjoints, and collect the answers.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "client/python/native/bound_session.h"
#include "client/python/native/native_call.h"
#include "core/model/limit_checks.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

using AwaitsNode = SessionHandle::AwaitsNode;

// The parts of a Scene. They refer to Python's arrays, which last for the call.
class SceneArguments {
 public:
  friend bool FromPython(PyObject* from, SceneArguments& to) {
    // One row of the table that reticle/_layers.py makes.
    struct LayerRow {
      double set, index, dx, dy, angle, scale, gain, mode;
    };
    std::optional<std::span<const LayerRow>> rows;
    if (!Unpack(from, to.type_, to.pixels_, to.on_gpu_, to.home_, to.changed_, rows)) return false;
    if (!rows) return true;
    to.layers_.reserve(rows->size());
    for (const LayerRow& row : *rows) {
      to.layers_.push_back({SetId{static_cast<uint32_t>(row.set)}, static_cast<int32_t>(row.index),
                            row.dx, row.dy, row.angle, row.scale, row.gain,
                            static_cast<LayerMode>(static_cast<int>(row.mode))});
    }
    return true;
  }

  int32_t home() const { return home_; }

  Scene Get() const {
    const Scene scene = on_gpu_   ? Scene(*on_gpu_)
                        : pixels_ ? Scene(type_, *pixels_)
                                  : Scene::Dark();
    return (changed_ ? scene.ChangedOnlyIn(*changed_) : scene).With(layers_);
  }

 private:
  PixelType type_{};
  std::optional<std::span<std::byte>> pixels_;
  std::optional<GpuImages> on_gpu_;
  int32_t home_ = 0;
  std::optional<std::span<const Rect>> changed_;
  std::vector<Layer> layers_;
};

// Room for radiances or images in a GPU's memory: an address and a count.
struct GpuResult {
  friend bool FromPython(PyObject* from, GpuResult& to) {
    uintptr_t address = 0;
    size_t count = 0;
    if (!Unpack(from, address, count)) return false;
    to.numbers = {reinterpret_cast<double*>(address), count};  // NOLINT(performance-no-int-to-ptr)
    return true;
  }

  std::span<double> numbers;
};

// An array with a dx and a dy for each frame, or None for no offsets.
struct FrameOffsets {
  friend bool FromPython(PyObject* from, FrameOffsets& to) {
    return from == Py_None || FromPython(from, to.each);
  }

  std::span<const SubpixelOffset> each;
};

// Takes the reference to `array`, which may be null, and returns it or its copy on a GPU.
PyObject* SendHome(PyObject* array, int32_t home) {
  static PyObject* module = nullptr;
  if (array == nullptr || home == 0) return array;
  const Reference on_host(array);
  return CallImported(module, "reticle._inputs.gpu_arrays", "send_home", "Oi", array, home);
}

// Submits a frame whose answer will go to `ticket`.
absl::Status SubmitFor(const std::shared_ptr<Ticket>& ticket, BoundSession& bound, Session& session,
                       const SceneArguments& scene, const Samples& samples) {
  // The ticket goes in first, since running out of memory afterwards would leave a frame with none.
  ticket->home = scene.home();
  bound.in_flight.push_back(ticket);
  absl::Cleanup undo = [&] { bound.in_flight.pop_back(); };
  RETICLE_RETURN_IF_ERROR(session.Submit(scene.Get(), samples));
  std::move(undo).Cancel();
  return absl::OkStatus();
}

void CollectOldest(BoundSession& bound, Session& session) {
  absl::StatusOr<std::vector<double>> answer = session.Collect();
  if (const std::shared_ptr<Ticket> ticket = bound.in_flight.front().lock()) {
    ticket->answer = std::move(answer);
    ticket->timings = session.status().timings;
  }
  bound.in_flight.pop_front();
}

// Waits for the ticket's answer. Earlier frames' answers go to their own tickets.
absl::Status AwaitAnswer(Ticket& ticket, BoundSession& bound, Session& session,
                         std::vector<double>& radiances) {
  while (!ticket.answer) CollectOldest(bound, session);
  bound.timings = ticket.timings;
  RETICLE_RETURN_IF_ERROR(ticket.answer->status());
  radiances = std::move(**ticket.answer);
  return absl::OkStatus();
}

PyObject* Process(const SessionHandle& handle, const SceneArguments& scene,
                  const Samples& samples) {
  std::vector<double> radiances;
  const auto process = [&](Session& session) {
    RETICLE_ASSIGN_OR_RETURN(radiances, session.Process(scene.Get(), samples));
    handle.bound().timings = session.status().timings;
    return absl::OkStatus();
  };
  return handle.Run(process) ? SendHome(NewArray(radiances), scene.home()) : nullptr;
}

PyObject* ProcessOnGpu(const SessionHandle& handle, const SceneArguments& scene,
                       const Samples& samples, GpuResult radiances) {
  const auto process = [&](Session& session) {
    RETICLE_RETURN_IF_ERROR(session.ProcessOnGpu(scene.Get(), samples, radiances.numbers));
    handle.bound().timings = session.status().timings;
    return absl::OkStatus();
  };
  return handle.Run(process) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Compose(const SessionHandle& handle, const SceneArguments& scene, PyObject* array) {
  std::span<std::byte> result;
  if (!FromPython(array, result)) return nullptr;
  const auto compose = [&](Session& session) {
    RETICLE_ASSIGN_OR_RETURN(const std::vector<double> drawn, session.Compose(scene.Get()));
    handle.bound().timings = session.status().timings;
    const StandardFloatEnvironment environment;  // Narrowing must keep denormals.
    if (result.size() == drawn.size() * sizeof(double)) {
      std::ranges::copy(drawn, reinterpret_cast<double*>(result.data()));
    } else if (result.size() == drawn.size() * sizeof(float)) {
      std::ranges::copy(drawn, reinterpret_cast<float*>(result.data()));
    }
    return absl::OkStatus();
  };
  return handle.Run(compose) ? SendHome(Py_NewRef(array), scene.home()) : nullptr;
}

PyObject* ProcessStack(const SessionHandle& handle, PixelType type, const Samples& samples,
                       PyObject* next_block, PyObject* take_rows) {
  const Stack::NextBlock next = [&] {
    std::span<std::byte> pixels;
    std::span<double> rows;
    std::optional<int64_t> frames_after;
    FrameOffsets offsets;
    NativeCall::WithGil([&] {
      const Reference block(PyObject_CallNoArgs(next_block));
      return block != nullptr &&
             (block.get() == Py_None || Unpack(block.get(), pixels, rows, frames_after, offsets));
    });
    return Stack::Block{pixels, rows, frames_after, offsets.each};
  };
  const TakeRows take = [&](int64_t /*first*/, int64_t count, std::span<const double> /*rows*/) {
    NativeCall::WithGil([&] {
      return handle.PublishProgress() &&
             Succeeded(PyObject_CallFunction(take_rows, "n", static_cast<Py_ssize_t>(count)));
    });
    return absl::OkStatus();
  };
  const auto process = [&](Session& session) {
    absl::Status status = session.ProcessStack(Stack(type, next), samples, take);
    handle.bound().timings = session.status().timings;
    return status;
  };
  return handle.Run(process) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* ProcessStackOnGpu(const SessionHandle& handle, const GpuImages& frames,
                            FrameOffsets offsets, const Samples& samples, GpuResult radiances,
                            PyObject* report) {
  const auto progress = [&](int64_t done) {
    NativeCall::WithGil([&] {
      return handle.PublishProgress() &&
             (report == Py_None ||
              Succeeded(PyObject_CallFunction(report, "n", static_cast<Py_ssize_t>(done))));
    });
    return absl::OkStatus();
  };
  const auto process = [&](Session& session) {
    absl::Status status = session.ProcessStackOnGpu(Stack(frames).At(offsets.each), samples,
                                                    radiances.numbers, progress);
    handle.bound().timings = session.status().timings;
    return status;
  };
  return handle.Run(process) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* CheckRoomForAdjoint(int64_t rows, Shape scene) {
  return NoneOrRaise(CheckAdjointSize(rows, scene));
}

PyObject* Adjoint(const SessionHandle& handle, std::span<const double> weights,
                  const Samples& samples, std::span<double> images) {
  const auto adjoint = [&](Session& session) {
    absl::Status status = session.Adjoint(weights, samples, images);
    handle.bound().timings = session.status().timings;
    return status;
  };
  return handle.Run(adjoint) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* AdjointOnGpu(const SessionHandle& handle, const GpuImages& weights,
                       const Samples& samples, GpuResult images) {
  const auto adjoint = [&](Session& session) {
    absl::Status status = session.AdjointOnGpu(weights, samples, images.numbers);
    handle.bound().timings = session.status().timings;
    return status;
  };
  return handle.Run(adjoint) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Submit(const SessionHandle& handle, const SceneArguments& scene, const Samples& samples) {
  const auto submit = [&](Session& session) {
    auto& submitted = handle.bound().submitted;
    const std::shared_ptr<Ticket> ticket = submitted.emplace_back(std::make_shared<Ticket>());
    absl::Cleanup undo = [&] { submitted.pop_back(); };
    absl::Status status = SubmitFor(ticket, handle.bound(), session, scene, samples);
    // Python reports a bad sample from `collect`. Such an error begins with the sample's number.
    if (absl::IsInvalidArgument(status) && absl::StartsWith(status.message(), "sample ")) {
      ticket->answer = std::exchange(status, absl::OkStatus());
    }
    if (status.ok()) std::move(undo).Cancel();
    return status;
  };
  return handle.Run(submit, AwaitsNode::kNo) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Collect(const SessionHandle& handle) {
  std::vector<double> radiances;
  int32_t home = 0;
  const auto collect = [&](Session& session) {
    auto& submitted = handle.bound().submitted;
    if (submitted.empty()) {
      return absl::FailedPreconditionError("no frame is waiting to be collected");
    }
    absl::Status status = AwaitAnswer(*submitted.front(), handle.bound(), session, radiances);
    home = submitted.front()->home;
    submitted.pop_front();
    return status;
  };
  return handle.Run(collect) ? SendHome(NewArray(radiances), home) : nullptr;
}

PyObject* Start(const SessionHandle& handle, const SceneArguments& scene, const Samples& samples) {
  const auto ticket = std::make_shared<Ticket>();
  const auto start = [&](Session& session) {
    return SubmitFor(ticket, handle.bound(), session, scene, samples);
  };
  return handle.Run(start, AwaitsNode::kNo) ? ToCapsule(ticket) : nullptr;
}

PyObject* IsReady(const SessionHandle& handle, const std::shared_ptr<Ticket>& ticket) {
  const auto look = [&](Session& session) {
    while (!ticket->answer && session.CanCollect()) CollectOldest(handle.bound(), session);
    return absl::OkStatus();
  };
  return handle.Run(look, AwaitsNode::kNo) ? PyBool_FromLong(ticket->answer ? 1 : 0) : nullptr;
}

PyObject* Finish(const SessionHandle& handle, const std::shared_ptr<Ticket>& ticket) {
  std::vector<double> radiances;
  const auto finish = [&](Session& session) {
    return AwaitAnswer(*ticket, handle.bound(), session, radiances);
  };
  return handle.Run(finish) ? SendHome(NewArray(radiances), ticket->home) : nullptr;
}

}  // namespace

PyMethodDef frame_functions[] = {Bind<Process>("process"),
                                 Bind<Compose>("compose"),
                                 Bind<ProcessStack>("process_stack"),
                                 Bind<Submit>("submit"),
                                 Bind<Collect>("collect"),
                                 Bind<Start>("start"),
                                 Bind<IsReady>("is_ready"),
                                 Bind<Finish>("finish"),
                                 Bind<ProcessOnGpu>("process_on_gpu"),
                                 Bind<ProcessStackOnGpu>("process_stack_on_gpu"),
                                 Bind<CheckRoomForAdjoint>("check_room_for_adjoint"),
                                 Bind<Adjoint>("adjoint"),
                                 Bind<AdjointOnGpu>("adjoint_on_gpu"),
                                 {}};

}  // namespace reticle::python
