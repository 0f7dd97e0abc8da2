// A plugin with a copy of the library to itself.

#include "wengert/base/threads.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/products.h"

extern "C" double compute() {
  const wengert::ThreadCountScope threads(2);
  const wengert::Tensor x = wengert::ones({300, 300});
  return matmul(x, x)[{0, 0}].item<double>();
}
