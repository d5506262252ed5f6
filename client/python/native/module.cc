// reticle._engine: the engine in Python's process. reticle/_engine.pyi describes each function, and
// reticle/_direct.py, its only caller, has checked what users pass.

#include <algorithm>
#include <atomic>

#include "backends/choose.h"
#include "client/python/native/describe.h"
#include "client/python/native/handle.h"
#include "client/python/native/parse.h"
#include "engine/local_session.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

using engine::LocalEngine;
using engine::LocalSession;

struct Session {
  std::unique_ptr<LocalSession> local;
  Shape shape;
  int64_t scene_bytes = 0;
  std::atomic<bool> in_call = false;
};

// Runs `work` on the session without the GIL. A second call meanwhile, from another thread or a
// signal handler, is refused.
template <typename Work>
auto Call(Session& session, const Work& work) -> decltype(work(*session.local)) {
  if (session.in_call.exchange(true)) {
    return absl::FailedPreconditionError("the session is in use; it is for one thread at a time");
  }
  auto result = WithoutGil([&] { return work(*session.local); });
  session.in_call = false;
  return result;
}

PyObject* Start(PyObject* /*module*/, PyObject* arguments) {
  BackendOptions options;
  const char* name = nullptr;
  if (!PyArg_ParseTuple(arguments, "sii", &name, &options.device, &options.threads)) return nullptr;
  options.name = name;
  auto engine = WithoutGil([&]() -> absl::StatusOr<std::shared_ptr<LocalEngine>> {
    RETICLE_ASSIGN_OR_RETURN(ChosenBackend chosen, ChooseBackend(options));
    return std::make_shared<LocalEngine>(std::move(chosen.backend), engine::Options{});
  });
  return engine.ok() ? Handle<LocalEngine>::Wrap(*std::move(engine)) : Raise(engine.status());
}

PyObject* DescribeEngine(PyObject* /*module*/, PyObject* capsule) {
  const std::shared_ptr<LocalEngine> engine = Handle<LocalEngine>::Unwrap(capsule);
  return engine != nullptr ? Describe(engine->Info()) : nullptr;
}

PyObject* Open(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  OpenRequest request;
  const char *type = nullptr, *label = nullptr;
  Py_ssize_t label_bytes = 0;
  int zero_edge = 0, skip_missing = 0;
  if (!PyArg_ParseTuple(arguments, "O(ii)spps#IO&", &capsule, &request.scene.height,
                        &request.scene.width, &type, &zero_edge, &skip_missing, &label,
                        &label_bytes, &request.numerics_version, ParseNames,
                        &request.required_features)) {
    return nullptr;
  }
  for (const PixelType known : kPixelTypes) {
    if (std::string_view(type) == ToString(known)) request.type = known;
  }
  request.edge = zero_edge != 0 ? Edge::kZero : Edge::kError;
  request.missing = skip_missing != 0 ? Missing::kSkip : Missing::kNan;
  request.label.assign(label, label_bytes);
  const std::shared_ptr<LocalEngine> engine = Handle<LocalEngine>::Unwrap(capsule);
  if (engine == nullptr) return nullptr;

  auto local = WithoutGil([&] { return LocalSession::Open(engine, request, SignalChecker()); });
  if (!local.ok()) return Raise(local.status());
  const auto session = std::make_shared<Session>();
  session->local = *std::move(local);
  session->shape = request.scene;
  session->scene_bytes = request.scene.pixels() * PixelBytes(request.type);
  const Opened& opened = session->local->opened();
  return Py_BuildValue("NIN", Handle<Session>::Wrap(session), opened.numerics_version,
                       Describe(opened.node));
}

PyObject* WantsPixels(const absl::StatusOr<Attachment>& attachment) {
  if (!attachment.ok()) return Raise(attachment.status());
  if (!attachment->status.ok()) return Raise(attachment->status);
  return PyBool_FromLong(attachment->send_pixels);
}

PyObject* Attach(PyObject* /*module*/, PyObject* arguments) {
  PyObject *capsule = nullptr, *recipe = nullptr, *values = nullptr, *lent = nullptr;
  AttachRequest request;
  const char* digest = nullptr;
  Py_ssize_t digest_bytes = 0;
  if (!PyArg_ParseTuple(arguments, "OI(ii)iz#OOO", &capsule, &request.set_id,
                        &request.shape.reticle.height, &request.shape.reticle.width,
                        &request.shape.count, &digest, &digest_bytes, &values, &lent, &recipe) ||
      !CopyArray(values, request.values)) {
    return nullptr;
  }
  request.is_private = digest == nullptr;
  std::span<std::byte> lent_bytes;
  if (lent != Py_None && !ArrayBytes(lent, lent_bytes)) return nullptr;
  request.lent = lent_bytes.data();
  if (digest_bytes == sizeof(Digest::bytes)) {
    std::copy_n(digest, digest_bytes, request.digest.emplace().bytes.begin());
  }
  if (recipe != Py_None) {
    Recipe& made = request.recipe.emplace();
    int interpolation = 0;
    if (!PyArg_ParseTuple(recipe, "(ii)ii", &made.shape.height, &made.shape.width, &made.count,
                          &interpolation)) {
      return nullptr;
    }
    made.interpolation = static_cast<Interpolation>(interpolation);
  }
  const std::shared_ptr<Session> session = Handle<Session>::Unwrap(capsule);
  if (session == nullptr) return nullptr;
  return WantsPixels(Call(*session, [&](LocalSession& local) { return local.Attach(request); }));
}

PyObject* Upload(PyObject* /*module*/, PyObject* arguments) {
  PyObject *capsule = nullptr, *array = nullptr;
  std::span<std::byte> pixels;
  if (!PyArg_ParseTuple(arguments, "OO", &capsule, &array) || !ArrayBytes(array, pixels)) {
    return nullptr;
  }
  const std::shared_ptr<Session> session = Handle<Session>::Unwrap(capsule);
  if (session == nullptr) return nullptr;
  return WantsPixels(
      Call(*session, [&](LocalSession& local) { return local.Upload(ByteRope({Bytes(pixels)})); }));
}

PyObject* Release(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  uint32_t set_id = 0;
  if (!PyArg_ParseTuple(arguments, "OI", &capsule, &set_id)) return nullptr;
  const std::shared_ptr<Session> session = Handle<Session>::Unwrap(capsule);
  if (session == nullptr) return nullptr;
  const absl::Status status = Call(*session, [&](LocalSession& local) {
    local.Release(set_id);
    return absl::OkStatus();
  });
  return status.ok() ? Py_NewRef(Py_None) : Raise(status);
}

// Runs a frame, or a stack, whose `pixels` are to be that many scenes.
PyObject* Compute(PyObject* capsule, const Frame& frame, int64_t scenes, Bytes pixels,
                  PyObject* output) {
  std::span<double> radiances;
  if (!ArrayOf(output, radiances)) return nullptr;
  const std::shared_ptr<Session> session = Handle<Session>::Unwrap(capsule);
  if (session == nullptr) return nullptr;
  if (std::ssize(pixels) != scenes * session->scene_bytes ||
      std::ssize(radiances) != frame.AnswerSize(session->shape)) {
    return Raise(absl::InvalidArgumentError("the scene or the radiances have the wrong size"));
  }
  const absl::StatusOr<Answer> answer =
      Call(*session, [&](LocalSession& local) { return local.Process(frame, radiances.data()); });
  if (!answer.ok()) return Raise(answer.status());
  return Py_BuildValue("dN", std::chrono::duration<double>(answer->timings.device).count(),
                       PyLong_FromLongLong(session->local->copied_bytes()));
}

PyObject* Process(PyObject* /*module*/, PyObject* arguments) {
  PyObject *capsule = nullptr, *scene = nullptr, *changed = nullptr, *output = nullptr;
  Frame frame;
  std::span<std::byte> pixels;
  if (!PyArg_ParseTuple(arguments, "OOOO&O&O&O", &capsule, &scene, &changed, ParseSamples,
                        &frame.samples, ParseLayers, &frame.layers, ParseRows, &frame.compose,
                        &output) ||
      !ArrayBytes(scene, pixels)) {
    return nullptr;
  }
  SceneView& view = frame.scene.emplace<SceneView>(SceneView{pixels.data()});
  if (changed != Py_None && !ArrayOf(changed, view.changed.emplace())) return nullptr;
  return Compute(capsule, frame, 1, pixels, output);
}

PyObject* ProcessStack(PyObject* /*module*/, PyObject* arguments) {
  PyObject *capsule = nullptr, *scenes = nullptr, *output = nullptr;
  Frame frame;
  int frames = 0;
  std::span<std::byte> pixels;
  if (!PyArg_ParseTuple(arguments, "OOiO&O", &capsule, &scenes, &frames, ParseSamples,
                        &frame.samples, &output) ||
      !ArrayBytes(scenes, pixels)) {
    return nullptr;
  }
  frame.scene = StackPixels{frames, ByteRope({Bytes(pixels)})};
  return Compute(capsule, frame, frames, pixels, output);
}

PyObject* Close(PyObject* /*module*/, PyObject* capsule) {
  return Handle<Session>::Close(capsule) ? Py_NewRef(Py_None) : nullptr;
}

// No C++ exception may reach the interpreter.
template <PyCFunction kFunction>
PyObject* Guarded(PyObject* module, PyObject* arguments) {
  try {
    return kFunction(module, arguments);
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

PyMethodDef functions[] = {{"start", Guarded<Start>, METH_VARARGS},
                           {"describe", Guarded<DescribeEngine>, METH_O},
                           {"open", Guarded<Open>, METH_VARARGS},
                           {"attach", Guarded<Attach>, METH_VARARGS},
                           {"upload", Guarded<Upload>, METH_VARARGS},
                           {"release", Guarded<Release>, METH_VARARGS},
                           {"process", Guarded<Process>, METH_VARARGS},
                           {"process_stack", Guarded<ProcessStack>, METH_VARARGS},
                           {"close", Guarded<Close>, METH_O},
                           {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "reticle._engine", "The engine in this process.",
                          0, functions};

}  // namespace
}  // namespace reticle::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python fixes the name.
PyMODINIT_FUNC PyInit__engine() { return PyModuleDef_Init(&reticle::python::definition); }
