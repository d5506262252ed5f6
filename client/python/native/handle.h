#ifndef RETICLE_CLIENT_PYTHON_NATIVE_HANDLE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_HANDLE_H_

#include <unistd.h>

#include <memory>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "client/python/native/python.h"

namespace reticle::python {

// A C++ object that a capsule owns for Python. Every call needs the GIL.
template <typename T>
class Handle {
 public:
  // A new capsule, or null with an exception raised.
  static PyObject* Wrap(std::shared_ptr<T> object) {
    std::unique_ptr<Handle> handle(new Handle(std::move(object)));
    PyObject* capsule = PyCapsule_New(handle.get(), Name(), [](PyObject* dying) {
      auto* owned = static_cast<Handle*>(PyCapsule_GetPointer(dying, Name()));
      // A forked child has the object's memory, but not its threads or its device. Destroying it
      // would wait for them for ever.
      if (!owned->inherited()) delete owned;
    });
    if (capsule != nullptr) std::ignore = handle.release();
    return capsule;
  }

  // The object, which lasts while the result does, even if it is closed meanwhile. Null, with an
  // exception raised, if it is closed or belongs to another process.
  static std::shared_ptr<T> Unwrap(PyObject* capsule) {
    const auto* handle = static_cast<Handle*>(PyCapsule_GetPointer(capsule, Name()));
    if (handle == nullptr) return nullptr;
    if (handle->inherited()) {
      Raise(absl::FailedPreconditionError(
          "the session was opened before a fork, and only the parent can use it; open another"));
      return nullptr;
    }
    if (handle->object_ == nullptr) Raise(absl::FailedPreconditionError("the session is closed"));
    return handle->object_;
  }

  // False, with an exception raised, if it is not such a capsule.
  static bool Close(PyObject* capsule) {
    auto* handle = static_cast<Handle*>(PyCapsule_GetPointer(capsule, Name()));
    if (handle != nullptr && !handle->inherited()) handle->object_.reset();
    return handle != nullptr;
  }

 private:
  explicit Handle(std::shared_ptr<T> object) : object_(std::move(object)) {}

  static const char* Name() { return typeid(T).name(); }
  bool inherited() const { return getpid() != process_; }

  std::shared_ptr<T> object_;
  const pid_t process_ = getpid();
};

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_HANDLE_H_
