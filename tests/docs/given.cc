#include "docs/given.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <stdexcept>

namespace given {
namespace {

std::map<std::string, void (*)()>& listed_pages() {
  static std::map<std::string, void (*)()> pages;
  return pages;
}

[[noreturn]] void fail_page(wg::Caller caller, const std::string& message) {
  throw std::logic_error(fmt::format("{}:{}: {}", caller.file(), caller.line(), message));
}

void expect_text(const std::string& actual, std::string_view stated, wg::Caller caller) {
  if (actual != stated) fail_page(caller, fmt::format("this is {}, and not {}.", actual, stated));
}

}  // namespace

void require(bool condition, wg::Caller caller) {
  if (!condition) fail_page(caller, "this does not hold.");
}

void write_file(const std::string& path, std::string_view text) {
  wg::AtomicFile file(path);
  file.write(text);
  file.commit();
}

bool list_page(const std::string& name, void (*run)()) { return listed_pages().emplace(name, run).second; }

void announce(const char* place) { std::cout << '\x1e' << place << std::endl; }

void print_error(wg::FunctionRef<void()> sample) {
  try {
    sample();
  } catch (const wg::Error& error) {
    std::cout << error.what() << '\n';
    return;
  }
  throw std::logic_error("It should have thrown an Error.");
}

void expect(const Tensor& tensor, std::string_view stated, wg::Caller caller) {
  if (stated.starts_with('{'))
    return expect(std::span<const double>(tensor.to_vector<double>()), stated, caller);
  expect_text("shape " + to_string(tensor.shape()), stated, caller);
}

void expect(std::span<const double> numbers, std::string_view stated, wg::Caller caller) {
  expect_text(fmt::format("{{{:g}}}", fmt::join(numbers, ", ")), stated, caller);
}

}  // namespace given

int main(int count, char** arguments) {
  if (count != 2 || !given::listed_pages().contains(arguments[1])) {
    std::cerr
        << "Name a page that has samples, such as docs/training.md. They write to the current folder.\n";
    return 2;
  }
  try {
    given::listed_pages().at(arguments[1])();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
