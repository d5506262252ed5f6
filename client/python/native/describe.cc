// The functions of reticle._native that report on nodes and sessions, in the dataclasses of
// reticle/_node.py. Each Describe returns a new object, or null with an exception raised.

#include "client/python/native/bound_session.h"
#include "client/python/native/native_call.h"
#include "reticle/client.h"

namespace reticle::python {
namespace {

// Py_BuildValue's "L" takes exactly this type.
using Long = long long;  // NOLINT(google-runtime-int)

PyObject* node_module = nullptr;

template <typename T, typename Convert>
PyObject* TupleOf(const std::vector<T>& values, const Convert& convert) {
  Reference tuple(PyTuple_New(std::ssize(values)));
  for (Py_ssize_t i = 0; tuple != nullptr && i < std::ssize(values); ++i) {
    PyObject* item = convert(values[i]);
    if (item == nullptr || PyTuple_SetItem(tuple.get(), i, item) != 0) return nullptr;
  }
  return tuple.release();
}

// Makes the dataclass `name`. The fields must be in the order that reticle/_node.py declares them.
template <typename... Fields>
PyObject* Dataclass(const char* name, const char* format, Fields... fields) {
  // Making a field may have run Python code, and so raised Ctrl-C, after which no more may run. The
  // tuple is built all the same, since that takes over the other fields' references.
  const Reference arguments(Py_BuildValue(format, fields...));
  if (arguments == nullptr || PyErr_Occurred() != nullptr) return nullptr;
  return CallImported(node_module, "reticle._node", name, "O", arguments.get());
}

PyObject* DescribeLimits(const Limits& limits) {
  return Dataclass("Limits", "LLiiiiiiiiLii", Long{limits.scene_pixels},
                   Long{limits.reticle_pixels}, limits.side, limits.reticles_per_set,
                   limits.sets_per_session, limits.samples_per_frame, limits.rects_per_frame,
                   limits.message_bytes, limits.sessions, limits.frames_in_flight,
                   Long{limits.bytes_in_flight}, limits.layers_per_frame, limits.layer_scale);
}

PyObject* DescribeMemory(MemoryUse memory) {
  return Dataclass("MemoryUse", "LL", Long{memory.used}, Long{memory.budget});
}

PyObject* DescribeSession(const SessionInfo& session) {
  return Dataclass("SessionInfo", "LNN(ii)siLd", static_cast<Long>(session.id), Text(session.label),
                   Text(session.peer), session.scene.height, session.scene.width,
                   ToString(session.type), session.sets, Long{session.frames}, session.age.count());
}

PyObject* DescribeNode(const NodeInfo& node) {
  return Dataclass("Node", "NNNNNNNL", Text(node.name), Text(node.version), Text(node.backend),
                   Text(node.device), DescribeLimits(node.limits), TupleOf(node.features, Text),
                   PyLong_FromUnsignedLongLong(node.instance), Long{node.session_device_bytes});
}

PyObject* DescribeServer(const ServerInfo& info) {
  return Dataclass("ServerInfo", "NNiNNNNN", DescribeNode(info.node),
                   TupleOf(info.numerics_versions, PyLong_FromUnsignedLong), info.session_count,
                   DescribeMemory(info.device_memory), DescribeMemory(info.host_memory),
                   Text(info.tenant), TupleOf(info.sessions, DescribeSession),
                   Dataclass("NodeLoad", "ddi", info.load.busy_sessions, info.load.speed,
                             info.load.free_places));
}

// An address may be the path of a socket, which need not be UTF-8.
PyObject* DescribeAddress(const std::string& address) {
  return PyUnicode_DecodeFSDefaultAndSize(address.data(), std::ssize(address));
}

PyObject* DescribeTimings(const Timings& timings) {
  using Seconds = std::chrono::duration<double>;
  return Dataclass("Timings", "ddi", Seconds(timings.queue).count(),
                   Seconds(timings.device).count(), timings.batch_frames);
}

PyObject* DescribeFramesOn(const std::map<std::string, int64_t>& frames_on) {
  Reference all(PyDict_New());
  for (const auto& [address, frames] : frames_on) {
    const Reference key(DescribeAddress(address)), value(PyLong_FromLongLong(frames));
    if (all == nullptr || key == nullptr || value == nullptr ||
        PyDict_SetItem(all.get(), key.get(), value.get()) != 0) {
      return nullptr;
    }
  }
  return all.release();
}

PyObject* StatusOf(const SessionHandle& handle) {
  // Making a dataclass runs Python code, during which another thread may publish a new status.
  const SessionStatus status = handle.bound().status;
  return Dataclass("SessionStatus", "NNILLLNN", DescribeAddress(status.address),
                   DescribeNode(status.node), status.numerics_version, Long{status.moves},
                   Long{status.frame_bytes}, Long{status.upload_bytes},
                   DescribeTimings(status.timings), DescribeFramesOn(status.frames_on));
}

PyObject* Survey(const std::shared_ptr<Client>& client) {
  const auto reports = WithoutGil([&] { return client->Survey(); });
  if (!reports.ok()) return Raise(reports.status());
  return TupleOf(*reports, [](const Client::Report& report) {
    return Py_BuildValue(
        "NN", DescribeAddress(report.address),
        report.info.ok() ? DescribeServer(*report.info) : Describe(report.info.status()));
  });
}

}  // namespace

PyMethodDef report_functions[] = {Bind<StatusOf>("status"), Bind<Survey>("survey"), {}};

}  // namespace reticle::python
