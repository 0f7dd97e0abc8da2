#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "tensor/eager.h"
#include "tensor/level.h"
#include "wengert/distributed/training.h"
#include "wengert/tensor/create.h"

namespace wengert::distributed {
namespace {

using detail::TreeRef;

/// By path, what a tensor is, or the bytes of a plain value.
struct Outline final : wengert::detail::Walker {
  explicit Outline(TreeRef tree) { tree.walk(*this); }

  void on_tensor(Tensor& tensor) override {
    tensors.emplace_back(path(), (tensor.is_frozen() ? "frozen " : "") + to_string(tensor.spec()));
  }

  void on_plain(const void* bytes, std::size_t size) override {
    std::string value(static_cast<const char*>(bytes), size);
    // A function is at another address in each process, but at the same place in its file.
    for (std::size_t at = 0; size % sizeof(char*) == 0 && at < size; at += sizeof(char*)) {
      const char* address = nullptr;
      std::memcpy(&address, &value[at], sizeof address);
      if (Dl_info file; dladdr(address, &file) != 0) {
        const std::ptrdiff_t place = address - static_cast<const char*>(file.dli_fbase);
        std::memcpy(&value[at], &place, sizeof place);
      }
    }
    plain_values.emplace_back(path(), std::move(value));
  }

  using Entries = std::vector<std::pair<std::string, std::string>>;
  Entries tensors, plain_values;
};

struct Form {
  Spec spec;
  bool is_weak = false;
};

/// The `root`'s values on every rank, however many it has.
template <class Sequence>
Sequence values_of_rank(int root, Sequence values) {
  values.resize(broadcast(Tensor(values.size()), root).item<std::int64_t>());
  const std::span bytes(reinterpret_cast<std::uint8_t*>(values.data()), values.size() * sizeof values[0]);
  std::ranges::copy(broadcast(tensor(bytes), root).template to_vector<std::uint8_t>(), bytes.begin());
  return values;
}

Outline::Entries entries_of_first_rank(const Outline::Entries& own) {
  std::string text;
  std::vector<std::array<std::size_t, 2>> lengths;
  for (const auto& [path, value] : own) {
    (text += path) += value;
    lengths.push_back({path.size(), value.size()});
  }
  text = values_of_rank(0, std::move(text));
  Outline::Entries entries;
  std::size_t start = 0;
  for (const auto [path, value] : values_of_rank(0, std::move(lengths))) {
    entries.emplace_back(text.substr(start, path), text.substr(start + path, value));
    start += path + value;
  }
  return entries;
}

std::string place_name(const std::string& path) { return path.empty() ? "the argument" : path; }

/// How this rank's tree differs from rank 0's, or an empty string.
std::string difference_from_first_rank(const Outline& own) {
  const Outline::Entries tensors = entries_of_first_rank(own.tensors);
  const Outline::Entries plain_values = entries_of_first_rank(own.plain_values);
  std::map<std::string, std::pair<std::string, std::string>> by_path;
  for (const auto& [path, spec] : tensors) by_path[path] = {spec, "absent"};
  for (const auto& [path, spec] : own.tensors)
    by_path.try_emplace(path, "absent", "").first->second.second = spec;
  for (const auto& [path, specs] : by_path) {
    if (specs.first != specs.second)
      return fmt::format("{} is {} on rank 0, but {} on rank {}", place_name(path), specs.first, specs.second,
                         rank());
  }
  if (plain_values == own.plain_values) return {};
  const auto [first, mine] = std::ranges::mismatch(plain_values, own.plain_values);
  return fmt::format("{} has one value on rank 0, and another on rank {}",
                     place_name((first != plain_values.end() ? *first : *mine).first), rank());
}

}  // namespace

void detail::replicate(TreeRef tree) {
  if (size() == 1) return;
  const std::string difference = difference_from_first_rank(Outline(tree));
  const auto differs = distributed::all_gather(Tensor(!difference.empty())).to_vector<std::int64_t>();
  if (const auto odd = std::ranges::find(differs, 1); odd != differs.end()) {
    fail(ErrorKind::value, "the ranks' models differ: {}.",
         values_of_rank(static_cast<int>(odd - differs.begin()), difference));
  }
  wengert::detail::set_leaves(tree, of_first_rank(wengert::detail::leaves(tree)));
}

detail::Tensors detail::of_first_rank(Tensors tensors) {
  if (size() == 1) return tensors;
  std::vector<Form> forms;
  for (const Tensor& x : tensors) forms.push_back({x.spec(), x.is_weak()});
  forms = values_of_rank(0, std::move(forms));
  if (forms.size() != tensors.size())
    fail(ErrorKind::value, "rank 0 has {} tensors, but rank {} has {}.", forms.size(), rank(),
         tensors.size());
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const auto& [spec, is_weak] = forms[index];
    if (tensors[index].spec() != spec) tensors[index] = zeros(spec.shape, spec.dtype, spec.device);
  }
  Tensors received = broadcast(tensors, 0);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    // Each keeps its order in memory, which its layer chose for speed.
    const AxisOrder order = memory_order(as_concrete(peel(tensors[index]))->array.layout);
    const Tensor& x = received[index];
    received[index] = Access::with_weakness(make_dense(peel(x), x.dtype(), order), forms[index].is_weak);
  }
  return received;
}

}  // namespace wengert::distributed
