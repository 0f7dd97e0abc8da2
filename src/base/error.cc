#include "wengert/base/error.h"

#include "base/fail.h"

namespace wengert {
namespace {

std::string with_site(const std::string& message) {
  const Site& site = CallScope::current();
  return site.operation == nullptr ? message : to_string(site) + ": " + message;
}

}  // namespace

Error::Error(ErrorKind kind, const std::string& message)
    : std::runtime_error(with_site(message)), kind_(kind) {}

void fail_formatted(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

std::string to_string(const Site& site) {
  if (site.operation == nullptr) return "";
  if (site.caller.line() == 0) return site.operation;
  const std::string_view path = site.caller.file();
  return fmt::format("{}:{}: {}", path.substr(path.rfind('/') + 1), site.caller.line(), site.operation);
}

}  // namespace wengert
