#pragma once

// Calls into NVIDIA's libraries, each of which is opened when one of its functions is first called.
//
//     WG_CUDA(cuStreamSynchronize)(stream);           // Throws Error unless it succeeds.
//     WG_CUDA(cuEventQuery).unchecked(event);         // Returns the status.

#include <memory>
#include <string>
#include <type_traits>

namespace wengert::gpu {

/// Each library has its own type of status, and a specialisation for it with
///
///     static std::string file();              // For dlopen.
///     static constexpr const char* title;     // For the user who lacks it.
///     static std::string describe(Status);
template <class Status>
struct Library;

void* open_library(const std::string& file, const char* title);
void* find_function(void* library, const char* name);
[[noreturn]] void fail_call(const char* function, const std::string& status);

template <class Status>
void* library_handle() {
  static void* const handle = open_library(Library<Status>::file(), Library<Status>::title);
  return handle;
}

template <class Signature, class Status = void>
class LibraryFunction;

/// `Status` picks the library for the few functions that return something else.
template <class Result, class... Parameters, class Status>
class LibraryFunction<Result(Parameters...), Status> {
  using Owner = std::conditional_t<std::is_void_v<Status>, Result, Status>;

 public:
  explicit LibraryFunction(const char* name)
      : name_(name),
        function_(reinterpret_cast<decltype(function_)>(find_function(library_handle<Owner>(), name))) {}

  Result unchecked(Parameters... arguments) const { return function_(arguments...); }
  void operator()(Parameters... arguments) const { check(function_(arguments...)); }
  void check(Owner status) const {
    if (status != Owner{}) fail_call(name_, Library<Owner>::describe(status));
  }

 private:
  const char* name_;
  Result (*function_)(Parameters...);
};

// The name goes through two macros because the headers map many to versioned ones, such as cuMemAlloc_v2.
#define WG_TEXT_OF(name) #name
#define WG_CUDA_OF(Status, function)                                                                      \
  ([]() -> const auto& {                                                                                  \
    static const ::wengert::gpu::LibraryFunction<decltype(function), Status> entry(WG_TEXT_OF(function)); \
    return entry;                                                                                         \
  }())
#define WG_CUDA(function) WG_CUDA_OF(void, function)

/// Owns a handle of the pointer type `Handle`.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

/// Owns `handle`, which the library function `destroy` releases.
#define WG_OWN(handle, destroy)                   \
  ::wengert::gpu::Owned<decltype(handle)>(handle, \
                                          [](decltype(handle) owned) { WG_CUDA(destroy).unchecked(owned); })

}  // namespace wengert::gpu
