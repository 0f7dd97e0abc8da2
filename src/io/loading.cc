#include "io/loading.h"

#include <fmt/ranges.h>

#include "base/fail.h"
#include "io/fit.h"
#include "io/parallel.h"
#include "wengert/io/exchange.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/tensor/reduce.h"

namespace wengert::io {
namespace {

// Up to this size, a second copy of a model costs less than reading its file twice.
constexpr std::int64_t largest_model_held_twice = 64 << 20;

/// `values`, made so like `old` that a compiled function cannot tell them apart.
Tensor in_place_of(const Tensor& old, const Tensor& values) {
  if (!old.defined()) return values;
  Tensor result = cast(values, old.dtype()).to(old.device());
  if (old.is_weak() && result.rank() == 0) return weakened(result);
  // Only weights of convolutions have a layout worth a pass over memory. `where` follows its first full
  // operand.
  const bool has_layout = old.rank() == 4 && old.shape() == result.shape() && !is_contiguous(old);
  return has_layout ? where(false, old, result) : result;
}

/// Whether a finite number in `stored` became infinite in `loaded`.
bool overflowed(const Tensor& stored, const Tensor& loaded) {
  if (!is_inexact(stored.dtype()) || promote(stored.dtype(), loaded.dtype()) == loaded.dtype()) return false;
  const auto infinities = [](const Tensor& x) { return sum(isinf(x)).item<std::int64_t>(); };
  return infinities(loaded) > infinities(stored);
}

Tensor read_source(const TensorFile& file, const Source& source) {
  Tensor stored = file.read(*source.entry);
  // A transposed view would be copied into order at every use.
  return source.is_transposed ? contiguous(transpose(stored, -2, -1)) : stored;
}

bool is_large(const Fit& fit) {
  std::int64_t size = 0;
  for (const auto& [name, source] : fit.sources)
    size += element_count(source.entry->shape) * size_of(source.entry->encoding.dtype);
  return fit.sources.size() > 1 && size > largest_model_held_twice;
}

/// Reads and converts every tensor, so that any fault of the file shows. `model` keeps them if it is told to.
void read_all(const TensorFile& file, const Fit& fit, NamedTensors& model, bool keep) {
  std::vector<const std::pair<const std::string, Source>*> jobs;
  for (const auto& job : fit.sources) jobs.push_back(&job);
  std::vector<std::string> faults(jobs.size());
  for_each_read(file, jobs.size(), [&](std::size_t index) {
    const auto& [name, source] = *jobs[index];
    Tensor& old = model.at(name);
    const Tensor stored = read_source(file, source), loaded = in_place_of(old, stored);
    if (overflowed(stored, loaded))
      faults[index] =
          fmt::format("\n  \"{}\" has numbers too large for the model's {}.", name, loaded.dtype());
    if (keep) old = loaded;
  });
  if (const std::string all = fmt::to_string(fmt::join(faults, "")); !all.empty())
    fail(ErrorKind::format, "{} does not fit the model.{}", file.path(), all);
}

}  // namespace

Tensor weakened(const Tensor& scalar) {
  switch (scalar.dtype()) {
    case bool_: return scalar.item<bool>();
    case i64: return scalar.item<std::int64_t>();
    case f32: return scalar.item<float>();
    case f64: return scalar.item<double>();
    case c64: return scalar.item<std::complex<float>>();
    case c128: return scalar.item<std::complex<double>>();
    default: return scalar;
  }
}

NamedTensors tensors_of(detail::WalkTensors walk) {
  NamedTensors tensors;
  walk([&](const std::string& name, Tensor& tensor) { nn::detail::add_named(tensors, name, tensor); });
  return tensors;
}

LoadReport load_into(const TensorFile& file, NamedTensors model, detail::WalkTensors walk,
                     const LoadOptions& options) {
  Fit fit = io::fit(file.path(), file.entries(), model, options);
  const auto put_into_tree = [&](const auto& tensor_named) {
    walk([&](const std::string& name, Tensor& tensor) {
      if (fit.sources.contains(name)) tensor = tensor_named(name);
    });
  };
  const auto from_model = [&](const std::string& name) { return model.at(name); };

  // A large file is only checked at first. Then each tensor is read again, into the memory of one before it.
  const bool reads_again = is_large(fit);
  read_all(file, fit, model, !reads_again);
  if (reads_again) {
    Tensor placeholder = 0;  // The tree lets go, so that a tensor is freed when `model` replaces it.
    put_into_tree([&](const std::string& /*name*/) { return placeholder; });
    try {
      read_all(file, fit, model, true);
    } catch (const std::exception& error) {
      put_into_tree(from_model);
      fail(ErrorKind::io, "{} passed its checks and then failed, so the model is loaded in part.\n  {}",
           file.path(), error.what());
    }
  }
  put_into_tree(from_model);
  return std::move(fit.report);
}

}  // namespace wengert::io
