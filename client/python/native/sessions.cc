#include <string_view>
#include <utility>

#include "client/python/native/bound_session.h"
#include "client/python/native/native_call.h"
#include "client/python/native/describe.h"
#include "client/python/native/functions.h"
#include "client/python/native/capsule.h"
#include "reticle/reticle.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

// A converter for PyArg_ParseTuple, from a tuple of str to a std::vector<std::string>.
int ToNames(PyObject* tuple, void* result) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); ++i) {
    Py_ssize_t size = 0;
    const char* name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(tuple, i), &size);
    if (name == nullptr) return 0;
    static_cast<std::vector<std::string>*>(result)->emplace_back(name, size);
  }
  return PyErr_Occurred() == nullptr ? 1 : 0;
}

// After an interrupt the session has no node, and these frames need not be sent to the next.
void WithdrawUnwanted(BoundSession& bound, Session& session) {
  int64_t frames = 0;
  for (; !bound.in_flight.empty() && bound.in_flight.back().expired(); ++frames) {
    bound.in_flight.pop_back();
  }
  session.Withdraw(frames);
}

// Without the GIL, since saying goodbye waits for the node.
void Destroy(BoundSession& bound) {
  const absl::Status status = Call().Run([&] {
    bound.session.reset();
    bound.submitted.clear();
    return absl::OkStatus();
  });
  status.IgnoreError();
}

}  // namespace

int SessionUse::Convert(PyObject* handle, void* result) {
  auto& use = *static_cast<SessionUse*>(result);
  use.watch_ = PyTuple_GetItem(handle, 1);
  return use.watch_ != nullptr
             ? Handle<BoundSession>::Convert(PyTuple_GetItem(handle, 0), &use.bound_)
             : 0;
}

bool SessionUse::Run(absl::FunctionRef<absl::Status(Session&)> work, Hears hears) const {
  BoundSession& bound = *bound_;
  if (bound.is_closed || bound.is_in_call || !bound.session) {
    Raise(absl::FailedPreconditionError(
        bound.is_closed ? "the session is closed"
                        : "the session is in use; it is for one thread at a time"));
    return false;
  }
  bound.is_in_call = true;
  Session& session = *bound.session;
  const bool was_interrupted = bound.was_interrupted;
  Call call(watch_);
  const absl::Status status = call.Run([&] {
    if (was_interrupted) WithdrawUnwanted(bound, session);
    return work(session);
  });
  bound.is_in_call = false;
  bound.was_interrupted = call.raised();
  Publish();
  if (bound.is_closed) Destroy(bound);  // Close left it to this call.
  if (!status.ok()) Raise(status);
  bound.is_in_trouble = bound.is_in_trouble || call.met_trouble();
  if (!bound.is_in_trouble || (status.ok() && hears == Hears::kNothing)) return status.ok();
  bound.is_in_trouble = false;
  return EndTrouble(watch_, status.ok() ? &bound.status.address : nullptr);
}

void SessionUse::Publish() const {
  BoundSession& bound = *bound_;
  if (!bound.session) return;
  const SessionStatus& now = bound.session->status();
  if (now.moves != bound.status.moves) {
    bound.status.address = now.address;
    bound.status.node = now.node;
    bound.status.moves = now.moves;
  }
  bound.status.frame_bytes = now.frame_bytes;
  bound.status.upload_bytes = now.upload_bytes;
  bound.status.timings = bound.timings;
  bound.uncollected = std::ssize(bound.submitted);
}

PyObject* Open(PyObject* arguments) {
  std::shared_ptr<Client> client;
  PyObject* watch = nullptr;
  SessionOptions options;
  const char* type = nullptr;
  PyObject* label = nullptr;
  int zero_edge = 0, skip_missing = 0;
  if (!PyArg_ParseTuple(arguments, "O&O(ii)sppUIO&", Handle<Client>::Convert, &client, &watch,
                        &options.scene.height, &options.scene.width, &type, &zero_edge,
                        &skip_missing, &label, &options.numerics_version, ToNames,
                        &options.required_features)) {
    return nullptr;
  }
  for (const PixelType known : kPixelTypes) {
    if (std::string_view(type) == ToString(known)) options.type = known;
  }
  options.edge = zero_edge != 0 ? Edge::kZero : Edge::kError;
  options.missing = skip_missing != 0 ? Missing::kSkip : Missing::kNan;
  Py_ssize_t label_bytes = 0;
  const char* utf8 = PyUnicode_AsUTF8AndSize(label, &label_bytes);
  if (utf8 == nullptr) return nullptr;
  options.label.assign(utf8, label_bytes);
  const auto bound = std::make_shared<BoundSession>();
  Call call(watch);
  const absl::Status status = call.Run([&] {
    RETICLE_ASSIGN_OR_RETURN(Session opened, client->Open(options));
    bound->status = bound->session.emplace(std::move(opened)).status();
    return absl::OkStatus();
  });
  if (call.met_trouble() && !EndTrouble(watch, status.ok() ? &bound->status.address : nullptr)) {
    return nullptr;
  }
  return status.ok() ? Handle<BoundSession>::Wrap(bound, InAChild::kLeftAlone) : Raise(status);
}

PyObject* Close(PyObject* arguments) {
  SessionUse use;
  if (!PyArg_ParseTuple(arguments, "O&", SessionUse::Convert, &use)) return nullptr;
  BoundSession& bound = use.bound();
  if (!std::exchange(bound.is_closed, true) && !bound.is_in_call) Destroy(bound);
  return Py_NewRef(Py_None);
}

PyObject* StatusOf(PyObject* arguments) {
  SessionUse use;
  if (!PyArg_ParseTuple(arguments, "O&", SessionUse::Convert, &use)) return nullptr;
  return Describe(SessionStatus(use.bound().status));
}

PyObject* FrameLimits(PyObject* arguments) {
  SessionUse use;
  if (!PyArg_ParseTuple(arguments, "O&", SessionUse::Convert, &use)) return nullptr;
  const Limits& limits = use.bound().status.node.limits;
  return Py_BuildValue("ii", limits.samples_per_frame, limits.layers_per_frame);
}

PyObject* Uncollected(PyObject* arguments) {
  SessionUse use;
  if (!PyArg_ParseTuple(arguments, "O&", SessionUse::Convert, &use)) return nullptr;
  return PyLong_FromLongLong(use.bound().is_closed ? 0 : use.bound().uncollected);
}

PyObject* NewRoom(PyObject* arguments) {
  SessionUse use;
  std::shared_ptr<Client> client;
  if (!PyArg_ParseTuple(arguments, "O&O&", SessionUse::Convert, &use, Handle<Client>::Convert,
                        &client)) {
    return nullptr;
  }
  const auto room = std::make_shared<SetCheck>();
  const auto make = [&](Session& session) {
    *room = FitsPool(*client, session);
    return absl::OkStatus();
  };
  if (!use.Run(make, SessionUse::Hears::kNothing)) return nullptr;
  return Handle<SetCheck>::Wrap(room, InAChild::kLeftAlone);
}

PyObject* Attach(PyObject* arguments) {
  SessionUse use;
  std::shared_ptr<ReticleSet> set;
  PyObject *fields = nullptr, *attached = nullptr, *all = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&O&OOO", SessionUse::Convert, &use,
                        Handle<ReticleSet>::Convert, &set, &fields, &attached, &all)) {
    return nullptr;
  }
  Recipe recipe;
  int interpolation = 0;
  if (fields != Py_None && !PyArg_ParseTuple(fields, "(ii)ii", &recipe.shape.height,
                                             &recipe.shape.width, &recipe.count, &interpolation)) {
    return nullptr;
  }
  recipe.interpolation = static_cast<Interpolation>(interpolation);
  const auto attach = [&](Session& session) {
    RETICLE_ASSIGN_OR_RETURN(
        const SetId id, fields != Py_None ? session.Attach(*set, recipe) : session.Attach(*set));
    // The session may call the set's loader from now on, so Python must not let go of it.
    Call::WithGil([&] {
      const Reference name(PyUnicode_FromString("id"));
      const Reference number(PyLong_FromUnsignedLong(static_cast<uint32_t>(id)));
      if (name != nullptr && number != nullptr && PySet_Add(all, attached) == 0) {
        return PyObject_GenericSetAttr(attached, name.get(), number.get()) == 0;
      }
      Py_INCREF(attached);  // Out of memory, it is kept for ever.
      return false;
    });
    return absl::OkStatus();
  };
  return use.Run(attach) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Release(PyObject* arguments) {
  SessionUse use;
  uint32_t id = 0;
  PyObject *attached = nullptr, *all = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&IOO", SessionUse::Convert, &use, &id, &attached, &all)) {
    return nullptr;
  }
  const auto release = [&](Session& session) {
    RETICLE_RETURN_IF_ERROR(session.Release(SetId{id}));
    Call::WithGil([&] { return PySet_Discard(all, attached) >= 0; });
    return absl::OkStatus();
  };
  return use.Run(release) ? Py_NewRef(Py_None) : nullptr;
}

}  // namespace reticle::python
