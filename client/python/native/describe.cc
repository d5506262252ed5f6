#include "client/python/native/describe.h"

namespace reticle::python {
namespace {

// Py_BuildValue's "L" takes exactly this type.
using Long = long long;  // NOLINT(google-runtime-int)

template <typename T, typename Convert>
PyObject* TupleOf(const std::vector<T>& values, const Convert& convert) {
  Reference tuple(PyTuple_New(std::ssize(values)));
  for (Py_ssize_t i = 0; tuple != nullptr && i < std::ssize(values); ++i) {
    PyObject* item = convert(values[i]);
    if (item == nullptr || PyTuple_SetItem(tuple.get(), i, item) != 0) return nullptr;
  }
  return tuple.release();
}

PyObject* DescribeLimits(const Limits& limits) {
  return Py_BuildValue("LLiiiiiiiiLii", Long{limits.scene_pixels}, Long{limits.reticle_pixels},
                       limits.side, limits.reticles_per_set, limits.sets_per_session,
                       limits.samples_per_frame, limits.rects_per_frame, limits.message_bytes,
                       limits.sessions, limits.frames_in_flight, Long{limits.bytes_in_flight},
                       limits.layers_per_frame, limits.layer_scale);
}

PyObject* DescribeMemory(MemoryUse memory) {
  return Py_BuildValue("LL", Long{memory.used}, Long{memory.budget});
}

PyObject* DescribeSession(const SessionInfo& session) {
  return Py_BuildValue("{sL sN sN s(ii) ss si sL sd}",                      //
                       "id", static_cast<Long>(session.id),                 //
                       "label", Text(session.label),                        //
                       "peer", Text(session.peer),                          //
                       "shape", session.scene.height, session.scene.width,  //
                       "dtype", ToString(session.type),                     //
                       "sets", session.sets,                                //
                       "frames", Long{session.frames},                      //
                       "age_seconds", session.age.count());
}

PyObject* DescribeNode(const NodeInfo& node) {
  return Py_BuildValue("{sN sN sN sN sN sN sN sL}",                             //
                       "name", Text(node.name),                                 //
                       "version", Text(node.version),                           //
                       "backend", Text(node.backend),                           //
                       "device", Text(node.device),                             //
                       "limits", DescribeLimits(node.limits),                   //
                       "features", TupleOf(node.features, Text),                //
                       "instance", PyLong_FromUnsignedLongLong(node.instance),  //
                       "session_device_bytes", Long{node.session_device_bytes});
}

PyObject* DescribeServer(const ServerInfo& info) {
  return Py_BuildValue("{sN sN si sN sN sN sN}",         //
                       "node", DescribeNode(info.node),  //
                       "numerics_versions",
                       TupleOf(info.numerics_versions, PyLong_FromUnsignedLong),  //
                       "session_count", info.session_count,                       //
                       "device_memory", DescribeMemory(info.device_memory),       //
                       "host_memory", DescribeMemory(info.host_memory),           //
                       "tenant", Text(info.tenant),                               //
                       "sessions", TupleOf(info.sessions, DescribeSession));
}

// It may be the path of a socket, which need not be UTF-8.
PyObject* DescribeAddress(const std::string& address) {
  return PyUnicode_DecodeFSDefaultAndSize(address.data(), std::ssize(address));
}

}  // namespace

PyObject* Describe(const SessionStatus& status) {
  using Seconds = std::chrono::duration<double>;
  const Timings& timings = status.timings;
  return Py_BuildValue("{sN sN sI sL sL sL s(ddi)}",                 //
                       "address", DescribeAddress(status.address),   //
                       "node", DescribeNode(status.node),            //
                       "numerics_version", status.numerics_version,  //
                       "moves", Long{status.moves},                  //
                       "frame_bytes", Long{status.frame_bytes},      //
                       "upload_bytes", Long{status.upload_bytes},    //
                       "timings", Seconds(timings.queue).count(), Seconds(timings.device).count(),
                       timings.batch_frames);
}

PyObject* Describe(const std::vector<Client::Report>& reports) {
  return TupleOf(reports, [](const Client::Report& report) {
    return Py_BuildValue(
        "NN", DescribeAddress(report.address),
        report.info.ok() ? DescribeServer(*report.info) : Describe(report.info.status()));
  });
}

}  // namespace reticle::python
