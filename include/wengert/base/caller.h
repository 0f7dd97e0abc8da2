#pragma once

// The library's build defines this as true for its own sources.
#ifndef WG_IS_LIBRARY
#define WG_IS_LIBRARY false
#endif

namespace wengert {

/// The file and line of a call. As a defaulted last parameter, it captures the line of whoever calls.
class Caller {
  // Comes first so that no `0` or string converts to a Caller by accident.
  struct Here {};

 public:
  constexpr Caller(Here /*unused*/ = {}, const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                   bool is_library = WG_IS_LIBRARY)
      : file_(file), line_(line), is_library_(is_library) {}

  constexpr const char* file() const { return file_; }
  constexpr int line() const { return line_; }
  /// Whether the call was compiled as part of Wengert. The file's name cannot tell, since a user's may be the
  /// same.
  constexpr bool is_library() const { return is_library_; }

 private:
  const char* file_;
  int line_;
  bool is_library_;
};

/// An operation as the user called it. `operation` is null when there is none.
struct Site {
  const char* operation = nullptr;
  Caller caller;
};

namespace detail {
// Visible, so that a program built with -fvisibility=hidden and the shared library have one between them.
[[gnu::visibility("default")]] inline constinit thread_local Site current_site;
}  // namespace detail

/// Names the operation in progress on this thread, for error messages and for the graph.
///
/// The outermost scope wins, so a layer built from other operations reports its own caller:
///
///     Tensor swish(const Tensor& x, Caller caller = {}) {
///       CallScope scope("swish", caller);
///       return x * sigmoid(x);
///     }
class CallScope {
 public:
  CallScope(const char* operation, Caller caller) : CallScope(Site{operation, caller}) {}
  explicit CallScope(const Site& site) : outermost_(current().operation == nullptr) {
    if (outermost_) detail::current_site = site;
  }
  ~CallScope() {
    if (outermost_) detail::current_site.operation = nullptr;
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

  static const Site& current() { return detail::current_site; }

 private:
  bool outermost_;
};

}  // namespace wengert
