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

PyObject* Text(const std::string& text) {
  return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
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

}  // namespace

PyObject* Describe(const NodeInfo& node) {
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

PyObject* Describe(const ServerInfo& info) {
  return Py_BuildValue("{sN sN si sN sN sN sN}",     //
                       "node", Describe(info.node),  //
                       "numerics_versions",
                       TupleOf(info.numerics_versions, PyLong_FromUnsignedLong),  //
                       "session_count", info.session_count,                       //
                       "device_memory", DescribeMemory(info.device_memory),       //
                       "host_memory", DescribeMemory(info.host_memory),           //
                       "tenant", Text(info.tenant),                               //
                       "sessions", TupleOf(info.sessions, DescribeSession));
}

}  // namespace reticle::python
