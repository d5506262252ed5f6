// The functions of reticle._native that open and close a session, and attach its sets.

#include <utility>

#include "client/python/native/bound_session.h"
#include "client/python/native/native_call.h"
#include "reticle/reticle.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

// An interrupt drops the connection. Frames that nobody waits for need not go to the next node.
void WithdrawUnwanted(BoundSession& bound, Session& session) {
  int64_t frames = 0;
  for (; !bound.in_flight.empty() && bound.in_flight.back().expired(); ++frames) {
    bound.in_flight.pop_back();
  }
  session.Withdraw(frames);
}

// Closing waits for the node, so it runs without the GIL.
void Destroy(BoundSession& bound) {
  NativeCall()
      .Run([&] {
        bound.session.reset();
        bound.submitted.clear();
        return absl::OkStatus();
      })
      .IgnoreError();
}

}  // namespace

bool SessionHandle::Run(absl::FunctionRef<absl::Status(Session&)> work, AwaitsNode awaits) const {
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
  NativeCall call(watch_);
  const absl::Status status = call.Run([&] {
    if (was_interrupted) WithdrawUnwanted(bound, session);
    return work(session);
  });
  bound.is_in_call = false;
  bound.was_interrupted = call.raised();
  Publish();
  if (bound.is_closed) Destroy(bound);  // Close was called meanwhile, and could not.
  if (!status.ok()) Raise(status);
  bound.is_in_outage = bound.is_in_outage || call.met_outage();
  if (!bound.is_in_outage || (status.ok() && awaits == AwaitsNode::kNo)) return status.ok();
  bound.is_in_outage = false;
  return EndOutage(watch_, status.ok() ? &bound.status.address : nullptr);
}

bool SessionHandle::PublishProgress() const {
  Publish();
  return EndOutage(watch_, &bound_->status.address);
}

void SessionHandle::Publish() const {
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
  bound.status.frames_on = now.frames_on;
  bound.status.timings = bound.timings;
  bound.uncollected = std::ssize(bound.submitted);
}

namespace {

PyObject* Open(const std::shared_ptr<Client>& client, PyObject* watch, Shape scene, PixelType type,
               bool zero_edge, bool skip_missing, const std::string& label,
               uint32_t numerics_version, const std::vector<std::string>& required_features) {
  const SessionOptions options{.scene = scene,
                               .type = type,
                               .edge = zero_edge ? Edge::kZero : Edge::kError,
                               .label = label,
                               .numerics_version = numerics_version,
                               .required_features = required_features,
                               .missing = skip_missing ? Missing::kSkip : Missing::kNan};
  const auto bound = std::make_shared<BoundSession>();
  NativeCall call(watch);
  const absl::Status status = call.Run([&] {
    RETICLE_ASSIGN_OR_RETURN(Session opened, client->Open(options));
    bound->status = bound->session.emplace(std::move(opened)).status();
    return absl::OkStatus();
  });
  if (call.met_outage() && !EndOutage(watch, status.ok() ? &bound->status.address : nullptr)) {
    return nullptr;
  }
  return status.ok() ? ToCapsule(bound, AfterFork::kLeaked) : Raise(status);
}

PyObject* Close(const SessionHandle& handle) {
  BoundSession& bound = handle.bound();
  if (!std::exchange(bound.is_closed, true) && !bound.is_in_call) Destroy(bound);
  return Py_NewRef(Py_None);
}

PyObject* FrameLimits(const SessionHandle& handle) {
  const Limits& limits = handle.bound().status.node.limits;
  return Py_BuildValue("ii", limits.samples_per_frame, limits.layers_per_frame);
}

PyObject* Uncollected(const SessionHandle& handle) {
  return PyLong_FromLongLong(handle.bound().is_closed ? 0 : handle.bound().uncollected);
}

PyObject* NewSetCheck(const SessionHandle& handle, const std::shared_ptr<Client>& client) {
  const auto check = std::make_shared<SetCheck>();
  const auto make = [&](Session& session) {
    *check = FitsPool(*client, session);
    return absl::OkStatus();
  };
  if (!handle.Run(make, SessionHandle::AwaitsNode::kNo)) return nullptr;
  return ToCapsule(check, AfterFork::kLeaked);
}

PyObject* Attach(const SessionHandle& handle, const std::shared_ptr<ReticleSet>& set,
                 PyObject* fields, PyObject* attached, PyObject* all) {
  Recipe recipe;
  if (fields != Py_None && !Unpack(fields, recipe.shape, recipe.count, recipe.interpolation)) {
    return nullptr;
  }
  const auto attach = [&](Session& session) {
    RETICLE_ASSIGN_OR_RETURN(
        const SetId id, fields != Py_None ? session.Attach(*set, recipe) : session.Attach(*set));
    // The session may call the set's loader from now on, so Python must not let go of it.
    NativeCall::WithGil([&] {
      const Reference name(PyUnicode_FromString("id"));
      const Reference number(PyLong_FromUnsignedLong(static_cast<uint32_t>(id)));
      if (name != nullptr && number != nullptr && PySet_Add(all, attached) == 0) {
        return PyObject_GenericSetAttr(attached, name.get(), number.get()) == 0;
      }
      Py_INCREF(attached);  // With no memory to record the set, it is leaked instead.
      return false;
    });
    return absl::OkStatus();
  };
  return handle.Run(attach) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* Release(const SessionHandle& handle, SetId id, PyObject* attached, PyObject* all) {
  const auto release = [&](Session& session) {
    RETICLE_RETURN_IF_ERROR(session.Release(id));
    NativeCall::WithGil([&] { return PySet_Discard(all, attached) >= 0; });
    return absl::OkStatus();
  };
  return handle.Run(release) ? Py_NewRef(Py_None) : nullptr;
}

}  // namespace

PyMethodDef session_functions[] = {Bind<Open>("open"),
                                   Bind<Close>("close"),
                                   Bind<FrameLimits>("frame_limits"),
                                   Bind<Uncollected>("uncollected"),
                                   Bind<NewSetCheck>("new_set_check"),
                                   Bind<Attach>("attach"),
                                   Bind<Release>("release"),
                                   {}};

}  // namespace reticle::python
