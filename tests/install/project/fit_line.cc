// Trains a model, and uses whatever could break where the library ends and a program or plugin begins.

#include <wengert/bridge/calls.h>
#include <wengert/wengert.h>

#include <cmath>
#include <cstdio>
#include <string>

namespace wg = wengert;
using wg::Tensor;

namespace {

bool near(const char* what, const Tensor& found, double expected) {
  std::printf("%s is %g, and should be %g.\n", what, found.item<double>(), expected);
  return std::abs(found.item<double>() - expected) < 1e-3;
}

// Fits y = 2x + 1. The weights then pass through files, which take xxHash, libzip and zlib.
bool trains() {
  wg::Rng rng(0);
  wg::nn::Linear line(1, 1, rng);
  wg::optim::Adam adam(line, {.lr = 0.1});
  const auto step = wg::compile([](wg::nn::Linear& line, wg::optim::Adam& adam, Tensor x, Tensor y) {
    adam.update(line, wg::grad([&](wg::nn::Linear& layer) { return wg::mse_loss(layer(x), y); })(line));
  });
  const Tensor x = rng.normal({32, 1}), y = 2 * x + 1;
  for (int i = 0; i < 300; ++i) step(line, adam, x, y);

  for (const char* path : {"line.safetensors", "line.npz"}) {
    wg::save(path, line);
    line = wg::nn::Linear(1, 1, rng);
    wg::load(path, line);
  }
  return near("The line at 3", line(wg::full({1, 1}, 3.0)), 7);
}

// The scope is set here and read by the library, so both must see one thread-local variable.
bool names_the_caller() {
  try {
    const wg::CallScope scope("my_layer", {});
    wg::matmul(wg::zeros({2, 3}), wg::zeros({2, 3}));
  } catch (const wg::Error& error) {
    std::puts(error.what());
    return std::string(error.what()).find("my_layer") != std::string::npos;
  }
  return false;
}

// The library starts a tape, and the products here are recorded on it.
bool shares_a_tape() {
  const auto cube = [](const auto& x) { return x[0] * x[0] * x[0]; };
  const auto slope = wg::grad([&](Tensor x) { return wg::call_scalar(cube, x); });
  return near("The slope of a cube at 2", slope(wg::tensor({2.0})), 12);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool fit_line() {
  return trains() && names_the_caller() && shares_a_tape();
}
