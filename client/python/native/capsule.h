// Gives C++ objects to Python in capsules, and takes them back. Every call needs the GIL.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_CAPSULE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_CAPSULE_H_

#include <unistd.h>

#include <memory>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "absl/status/statusor.h"
#include "client/python/native/python.h"

namespace reticle::python {

// Whether a forked child may use and destroy its copy of an object. A child has none of the
// parent's threads or devices, and a destructor that needs them would wait for ever.
enum class AfterFork { kUsable, kLeaked };

template <typename T>
struct CapsuleContents {
  static CapsuleContents* Of(PyObject* capsule) {
    return static_cast<CapsuleContents*>(PyCapsule_GetPointer(capsule, typeid(T).name()));
  }
  bool is_inherited() const { return owner != 0 && getpid() != owner; }

  std::shared_ptr<T> object;
  pid_t owner;  // 0 if any process may use the object.
};

// Returns a new capsule, or null with an exception raised.
template <typename T>
PyObject* ToCapsule(std::shared_ptr<T> object, AfterFork after_fork = AfterFork::kUsable) {
  auto contents = std::make_unique<CapsuleContents<T>>(
      CapsuleContents<T>{std::move(object), after_fork == AfterFork::kUsable ? 0 : getpid()});
  PyObject* capsule = PyCapsule_New(contents.get(), typeid(T).name(), [](PyObject* dying) {
    if (const auto* owned = CapsuleContents<T>::Of(dying); !owned->is_inherited()) delete owned;
  });
  if (capsule != nullptr) std::ignore = contents.release();
  return capsule;
}

template <typename T>
PyObject* ToCapsule(absl::StatusOr<T> made, AfterFork after_fork = AfterFork::kUsable) {
  if (!made.ok()) return Raise(made.status());
  return ToCapsule(std::make_shared<T>(*std::move(made)), after_fork);
}

template <typename T>
bool FromPython(PyObject* capsule, std::shared_ptr<T>& to) {
  const auto* contents = CapsuleContents<T>::Of(capsule);
  if (contents == nullptr) return false;
  if (contents->is_inherited()) {
    Raise(absl::FailedPreconditionError("it was made before a fork; only the parent can use it"));
    return false;
  }
  to = contents->object;
  return true;
}

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_CAPSULE_H_
