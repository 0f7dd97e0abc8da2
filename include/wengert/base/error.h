#pragma once

#include <stdexcept>
#include <string>

namespace wengert {

/// What went wrong, for a program to act on.
enum class ErrorKind {
  shape,     ///< Shapes or axes that do not fit.
  type,      ///< An element type that the operation does not take.
  index,     ///< An index or class label out of range.
  value,     ///< An argument with a value that makes no sense.
  trace,     ///< A transform used in a way that it cannot follow.
  io,        ///< A file that cannot be read or written.
  format,    ///< A file that does not hold what it should.
  device,    ///< A missing device, or tensors on different ones.
  memory,    ///< Memory exhausted.
  internal,  ///< A bug in Wengert.
};

/// Every failure in Wengert. Inside a `CallScope`, the message starts with the caller's line and the
/// operation.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message);

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace wengert
