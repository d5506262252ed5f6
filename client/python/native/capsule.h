#ifndef RETICLE_CLIENT_PYTHON_NATIVE_CAPSULE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_CAPSULE_H_

#include <unistd.h>

#include <memory>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "client/python/native/python.h"

namespace reticle::python {

// What a forked child can do with its copy of an object. It has the object's memory, but not its
// threads or its device, and destroying one that needs those would wait for them for ever.
enum class InAChild { kUsable, kLeftAlone };

// A C++ object that a capsule owns for Python. Every call needs the GIL.
template <typename T>
class Handle {
 public:
  // A new capsule, or null with an exception raised.
  static PyObject* Wrap(std::shared_ptr<T> object, InAChild in_a_child = InAChild::kUsable) {
    std::unique_ptr<Handle> handle(new Handle(std::move(object), in_a_child));
    PyObject* capsule = PyCapsule_New(handle.get(), Name(), [](PyObject* dying) {
      if (const Handle* owned = Of(dying); !owned->is_parents()) delete owned;
    });
    if (capsule != nullptr) std::ignore = handle.release();
    return capsule;
  }

  // A converter for PyArg_ParseTuple, to a std::shared_ptr<T>.
  static int Convert(PyObject* capsule, void* result) {
    const Handle* handle = Of(capsule);
    if (handle == nullptr) return 0;
    if (handle->is_parents()) {
      Raise(absl::FailedPreconditionError("it was made before a fork; only the parent can use it"));
      return 0;
    }
    *static_cast<std::shared_ptr<T>*>(result) = handle->object_;
    return 1;
  }

 private:
  Handle(std::shared_ptr<T> object, InAChild in_a_child)
      : object_(std::move(object)), owner_(in_a_child == InAChild::kUsable ? 0 : getpid()) {}

  static const char* Name() { return typeid(T).name(); }
  static const Handle* Of(PyObject* capsule) {
    return static_cast<const Handle*>(PyCapsule_GetPointer(capsule, Name()));
  }
  bool is_parents() const { return owner_ != 0 && getpid() != owner_; }

  const std::shared_ptr<T> object_;
  const pid_t owner_;
};

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_CAPSULE_H_
