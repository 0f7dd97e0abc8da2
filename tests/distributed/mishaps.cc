// A job in which rank 1 goes wrong as the argument says, for mishaps.cmake.

#include <csignal>
#include <thread>

#include "wengert/wengert.h"

namespace wg = wengert;

namespace {

void go_wrong(std::string_view mishap) {
  if (mishap == "is_killed") std::raise(SIGKILL);
  if (mishap == "lets_escape") throw std::runtime_error("nobody catches this");
  if (mishap == "throws" || mishap == "throws_beside_long_work") wg::take(wg::ones({3}), wg::tensor({7}), 0);
  if (mishap == "sends_less") wg::distributed::all_reduce(wg::ones({5}));
  if (mishap == "sends_more") wg::distributed::all_reduce(wg::ones({200'000}));
  if (mishap == "sends_another_shape") wg::distributed::all_reduce(wg::ones({1000, 100}));
  if (mishap == "throws_when_compiled") {
    const auto look_up = [](const wg::Tensor& x, const wg::Tensor& at) {
      return wg::distributed::all_reduce(wg::take(x, at, 0));
    };
    wg::compile(look_up)(wg::ones({3}), wg::full({100'000}, 7, wg::i64));
  }
  if (mishap == "broadcasts") wg::distributed::broadcast(wg::ones({100'000}), 1);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  wg::distributed::join();
  const std::string_view mishap = argv[1];
  for (int step = 0; step < 10; ++step) {
    if (step == 3 && wg::distributed::rank() == 1) {
      if (mishap == "returns_early") return 0;
      go_wrong(mishap);
    }
    if (step == 3 && mishap == "throws_beside_long_work") std::this_thread::sleep_for(std::chrono::hours(1));
    wg::distributed::all_reduce(wg::ones({100'000}));
  }
} catch (const wg::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
