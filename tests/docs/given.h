// What the samples of the manual and of the headers may use without declaring it.
#pragma once

#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "wengert/wengert.h"

namespace given {

namespace wg = wengert;
using wg::Tensor;

/// The network of docs/training.md.
struct Net {
  wg::nn::Conv2d conv;
  wg::nn::Linear head;
  WG_FIELDS(conv, head)

  Tensor operator()(Tensor x) const { return head(wg::flatten(wg::max_pool2d(wg::relu(conv(x)), 2), 1)); }
};

inline Tensor loss(const Net& net, Tensor x, Tensor y) { return wg::cross_entropy(net(x), y); }

inline Tensor train_step(Net& net, wg::optim::Adam& adam, Tensor x, Tensor y) {
  auto [value, grads] = wg::value_and_grad(loss)(net, x, y);
  adam.update(net, grads);
  return value;
}

/// The variables that each page starts with.
struct Given {
  wg::Rng rng{0};
  Net net{.conv = {1, 16, 3, rng, {.padding = 1}}, .head = {16 * 14 * 14, 10, rng}};
  wg::optim::Adam adam{net};
  wg::Compiled<decltype(&train_step)> step = wg::compile(&train_step);
  Tensor images = rng.normal({100, 1, 28, 28}), labels = rng.integers({100}, 10);
  Tensor x = images[wg::slice(0, 64)], y = labels[wg::slice(0, 64)];
  Net grads = wg::grad(loss)(net, x, y);
};

/// Fails the page unless `condition` holds.
void require(bool condition, wg::Caller caller = {});
/// Writes a file in the page's own, empty, folder.
void write_file(const std::string& path, std::string_view text);

// The rest is for the code that write_samples.py puts around the samples.

bool list_page(const std::string& name, void (*run)());
void announce(const char* place);
/// Fails the page unless `sample` throws an Error.
void print_error(wg::FunctionRef<void()> sample);
/// `stated` is the comment after an expression: "shape [2, 3]", or "{0.6, 0.8}" to six digits.
void expect(const Tensor& tensor, std::string_view stated, wg::Caller caller = {});
void expect(std::span<const double> numbers, std::string_view stated, wg::Caller caller = {});

}  // namespace given
