#include "client/python/native/native_call.h"

#include <exception>
#include <new>
#include <utility>

namespace reticle::python {
namespace {

// Taking the GIL can wait 5 ms for another thread, so signals are checked only often enough to
// seem prompt to a person.
constexpr std::chrono::milliseconds kTimeBetweenSignalChecks{50};
// A busy node sends a heartbeat every half second, so a silence this long deserves a warning.
constexpr std::chrono::milliseconds kWorryingSilence{1250};

struct PythonRaised {};

thread_local NativeCall* current_call = nullptr;

}  // namespace

absl::Status NativeCall::Run(absl::FunctionRef<absl::Status()> work) {
  NativeCall* const outer = std::exchange(current_call, this);
  absl::Status status = absl::CancelledError();
  bool is_out_of_memory = false;
  // No destructor takes the GIL back: ending the thread from inside one would abort the process.
  thread_ = PyEval_SaveThread();
  try {
    status = work();
  } catch (const PythonRaised&) {
    raised_ = true;
  } catch (const std::bad_alloc&) {
    raised_ = is_out_of_memory = true;
  } catch (const std::exception& error) {  // A thread could not be started.
    status = absl::ResourceExhaustedError(error.what());
  }
  PyEval_RestoreThread(thread_);
  current_call = outer;
  Py_XDECREF(std::exchange(kept_, nullptr));
  if (is_out_of_memory) PyErr_NoMemory();
  return status;
}

void NativeCall::WithGil(absl::FunctionRef<bool()> work) {
  NativeCall& call = *current_call;
  PyEval_RestoreThread(call.thread_);
  bool succeeded = false;
  try {
    succeeded = work();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  call.thread_ = PyEval_SaveThread();
  if (!succeeded) throw PythonRaised();
}

void NativeCall::Keep(PyObject* object) { Py_XDECREF(std::exchange(current_call->kept_, object)); }

void NativeCall::CheckSignals() {
  if (current_call == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  auto& next = current_call->next_signal_check_;
  if (next == decltype(now)()) next = now + kTimeBetweenSignalChecks;  // Most calls end sooner.
  if (now < next) return;
  next = now + kTimeBetweenSignalChecks;
  WithGil([] { return PyErr_CheckSignals() == 0; });
}

void NativeCall::OnWait(const std::string& awaited, std::chrono::nanoseconds silence) {
  if (current_call == nullptr) return;
  WithGil([&] {
    if (PyErr_CheckSignals() != 0) return false;
    if (current_call->watch_ == nullptr || silence < kWorryingSilence) return true;
    current_call->met_outage_ = true;
    return Succeeded(PyObject_CallMethod(current_call->watch_, "silent", "Nd", Text(awaited),
                                         std::chrono::duration<double>(silence).count()));
  });
}

void NativeCall::OnRetry(const std::string& address, const absl::Status& cause) {
  if (current_call == nullptr || current_call->watch_ == nullptr) return;
  current_call->met_outage_ = true;
  WithGil([&] {
    return Succeeded(
        PyObject_CallMethod(current_call->watch_, "failed", "NN", Text(address), Describe(cause)));
  });
}

bool EndOutage(PyObject* watch, const std::string* address) {
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  const bool succeeded = Succeeded(PyObject_CallMethod(
      watch, "end", "(N)", address != nullptr ? Text(*address) : Py_NewRef(Py_None)));
  if (type != nullptr) PyErr_Restore(type, value, traceback);
  return succeeded && type == nullptr;
}

bool Succeeded(PyObject* result) {
  Py_XDECREF(result);
  return result != nullptr;
}

}  // namespace reticle::python
