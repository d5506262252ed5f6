#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "client/python/native/bound_session.h"
#include "client/python/native/native_call.h"
#include "client/python/native/functions.h"
#include "client/python/native/capsule.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

using Hears = SessionUse::Hears;

// A converter for PyArg_ParseTuple, from the SampleList of reticle/_samples.py to Samples.
int ToSamples(PyObject* tuple, void* result) {
  Samples& samples = *static_cast<Samples*>(result);
  uint32_t set = 0;
  PyObject *indices = nullptr, *degrees = nullptr, *offsets = nullptr;
  const bool is_well = PyArg_ParseTuple(tuple, "IiiOOO", &set, &samples.first, &samples.count,
                                        &indices, &degrees, &offsets) != 0 &&
                       CopyArray(indices, samples.indices) && CopyArray(degrees, samples.degrees) &&
                       CopyArray(offsets, samples.subpixel_offsets);
  samples.set = SetId{set};
  return is_well ? 1 : 0;
}

// The arguments that make a Scene. It refers to Python's arrays, which last for the call.
class SceneArguments {
 public:
  bool Read(PyObject* pixels, PyObject* changed, PyObject* layers) {
    is_dark_ = pixels == Py_None;
    if (!is_dark_ && !ArrayBytes(pixels, pixels_)) return false;
    if (changed != Py_None && !ArrayOf(changed, changed_.emplace())) return false;
    // The table that reticle/_layers.py makes.
    struct Row {
      double set, index, dx, dy, angle, scale, gain, mode;
    };
    std::span<const Row> rows;
    if (layers != Py_None && !ArrayOf(layers, rows)) return false;
    layers_.reserve(rows.size());
    for (const Row& row : rows) {
      layers_.push_back({SetId{static_cast<uint32_t>(row.set)}, static_cast<int32_t>(row.index),
                         row.dx, row.dy, row.angle, row.scale, row.gain,
                         static_cast<LayerMode>(static_cast<int>(row.mode))});
    }
    return true;
  }

  Scene For(const Session& session) const {
    const Scene scene = is_dark_ ? Scene::Dark() : Scene(session.options().type, pixels_);
    return (changed_ ? scene.ChangedOnlyIn(*changed_) : scene).With(layers_);
  }

 private:
  bool is_dark_ = false;
  std::span<std::byte> pixels_;
  std::optional<std::span<const Rect>> changed_;
  std::vector<Layer> layers_;
};

struct FrameArguments {
  bool Read(PyObject* arguments) {
    PyObject *pixels = nullptr, *changed = nullptr, *layers = nullptr;
    return PyArg_ParseTuple(arguments, "O&OOOO&", SessionUse::Convert, &use, &pixels, &changed,
                            &layers, ToSamples, &samples) != 0 &&
           scene.Read(pixels, changed, layers);
  }

  SessionUse use;
  SceneArguments scene;
  Samples samples;
};

// Adds the ticket to the frames in flight, unless the frame is refused.
absl::Status SubmitFor(const std::shared_ptr<Ticket>& ticket, const FrameArguments& frame,
                       Session& session) {
  auto& in_flight = frame.use.bound().in_flight;
  in_flight.push_back(ticket);  // First, so that no frame is left without one for want of memory.
  absl::Cleanup undo = [&] { in_flight.pop_back(); };
  RETICLE_RETURN_IF_ERROR(session.Submit(frame.scene.For(session), frame.samples));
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

absl::Status Redeem(Ticket& ticket, BoundSession& bound, Session& session,
                    std::vector<double>& radiances) {
  while (!ticket.answer) CollectOldest(bound, session);
  bound.timings = ticket.timings;
  RETICLE_RETURN_IF_ERROR(ticket.answer->status());
  radiances = std::move(**ticket.answer);
  return absl::OkStatus();
}

}  // namespace

PyObject* Process(PyObject* arguments) {
  FrameArguments frame;
  if (!frame.Read(arguments)) return nullptr;
  std::vector<double> radiances;
  const auto process = [&](Session& session) {
    RETICLE_ASSIGN_OR_RETURN(radiances, session.Process(frame.scene.For(session), frame.samples));
    frame.use.bound().timings = session.status().timings;
    return absl::OkStatus();
  };
  return frame.use.Run(process) ? NewArray(radiances) : nullptr;
}

PyObject* Compose(PyObject* arguments) {
  SessionUse use;
  SceneArguments scene;
  PyObject *pixels = nullptr, *changed = nullptr, *layers = nullptr, *array = nullptr;
  std::span<std::byte> result;
  if (!PyArg_ParseTuple(arguments, "O&OOOO", SessionUse::Convert, &use, &pixels, &changed, &layers,
                        &array) ||
      !scene.Read(pixels, changed, layers) || !ArrayBytes(array, result)) {
    return nullptr;
  }
  const auto compose = [&](Session& session) {
    RETICLE_ASSIGN_OR_RETURN(const std::vector<double> drawn, session.Compose(scene.For(session)));
    use.bound().timings = session.status().timings;
    const StandardFloatEnvironment environment;  // Narrowing must keep denormals.
    if (result.size() == drawn.size() * sizeof(double)) {
      std::ranges::copy(drawn, reinterpret_cast<double*>(result.data()));
    } else if (result.size() == drawn.size() * sizeof(float)) {
      std::ranges::copy(drawn, reinterpret_cast<float*>(result.data()));
    }
    return absl::OkStatus();
  };
  return use.Run(compose) ? Py_NewRef(array) : nullptr;
}

PyObject* ProcessStack(PyObject* arguments) {
  SessionUse use;
  Samples samples;
  PyObject *next_block = nullptr, *take_rows = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&O&OO", SessionUse::Convert, &use, ToSamples, &samples,
                        &next_block, &take_rows)) {
    return nullptr;
  }
  const Stack::NextBlock next = [&] {
    std::span<std::byte> pixels;
    std::span<double> rows;
    Call::WithGil([&] {
      const Reference block(PyObject_CallNoArgs(next_block));
      return block != nullptr &&
             (block.get() == Py_None || (ArrayBytes(PyTuple_GetItem(block.get(), 0), pixels) &&
                                         ArrayOf(PyTuple_GetItem(block.get(), 1), rows)));
    });
    return Stack::Block{pixels, rows};
  };
  const TakeRows take = [&](int64_t /*first*/, int64_t count, std::span<const double> /*rows*/) {
    Call::WithGil([&] {
      use.Publish();
      return Succeeded(PyObject_CallFunction(take_rows, "n", static_cast<Py_ssize_t>(count)));
    });
    return absl::OkStatus();
  };
  const auto process = [&](Session& session) {
    absl::Status status = session.ProcessStack(Stack(session.options().type, next), samples, take);
    use.bound().timings = session.status().timings;
    return status;
  };
  return use.Run(process) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Submit(PyObject* arguments) {
  FrameArguments frame;
  if (!frame.Read(arguments)) return nullptr;
  const auto submit = [&](Session& session) {
    auto& submitted = frame.use.bound().submitted;
    const std::shared_ptr<Ticket> ticket = submitted.emplace_back(std::make_shared<Ticket>());
    absl::Cleanup undo = [&] { submitted.pop_back(); };
    absl::Status status = SubmitFor(ticket, frame, session);
    // In Python, it is `collect` that reports a bad sample. Such an error begins with its place.
    if (absl::IsInvalidArgument(status) && absl::StartsWith(status.message(), "sample ")) {
      ticket->answer = std::exchange(status, absl::OkStatus());
    }
    if (status.ok()) std::move(undo).Cancel();
    return status;
  };
  return frame.use.Run(submit, Hears::kNothing) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Collect(PyObject* arguments) {
  SessionUse use;
  if (!PyArg_ParseTuple(arguments, "O&", SessionUse::Convert, &use)) return nullptr;
  std::vector<double> radiances;
  const auto collect = [&](Session& session) {
    auto& submitted = use.bound().submitted;
    if (submitted.empty()) {
      return absl::FailedPreconditionError("no frame is waiting to be collected");
    }
    absl::Status status = Redeem(*submitted.front(), use.bound(), session, radiances);
    submitted.pop_front();
    return status;
  };
  return use.Run(collect) ? NewArray(radiances) : nullptr;
}

PyObject* Start(PyObject* arguments) {
  FrameArguments frame;
  if (!frame.Read(arguments)) return nullptr;
  const auto ticket = std::make_shared<Ticket>();
  const auto start = [&](Session& session) { return SubmitFor(ticket, frame, session); };
  return frame.use.Run(start, Hears::kNothing) ? Handle<Ticket>::Wrap(ticket) : nullptr;
}

PyObject* IsReady(PyObject* arguments) {
  SessionUse use;
  std::shared_ptr<Ticket> ticket;
  if (!PyArg_ParseTuple(arguments, "O&O&", SessionUse::Convert, &use, Handle<Ticket>::Convert,
                        &ticket)) {
    return nullptr;
  }
  const auto look = [&](Session& session) {
    while (!ticket->answer && session.CanCollect()) CollectOldest(use.bound(), session);
    return absl::OkStatus();
  };
  return use.Run(look, Hears::kNothing) ? PyBool_FromLong(ticket->answer ? 1 : 0) : nullptr;
}

PyObject* Finish(PyObject* arguments) {
  SessionUse use;
  std::shared_ptr<Ticket> ticket;
  if (!PyArg_ParseTuple(arguments, "O&O&", SessionUse::Convert, &use, Handle<Ticket>::Convert,
                        &ticket)) {
    return nullptr;
  }
  std::vector<double> radiances;
  const auto finish = [&](Session& session) {
    return Redeem(*ticket, use.bound(), session, radiances);
  };
  return use.Run(finish) ? NewArray(radiances) : nullptr;
}

}  // namespace reticle::python
