// The results would go to copies of the vectors, and be lost.

#include "wengert/transform/compile.h"

void fill(const wengert::Tensor& x, std::vector<float>& a, std::vector<float>& b) {
  wengert::compile([](const wengert::Tensor& y) { return std::pair{y, y}; }).into(std::tuple{a, b}, x);
}
