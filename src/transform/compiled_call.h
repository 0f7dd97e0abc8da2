#pragma once

#include "base/shared_cache.h"
#include "tensor/program.h"
#include "wengert/transform/compile.h"

namespace wengert {

/// The arguments of one call, flattened.
struct FlatArguments {
  /// Reuses the memory of an earlier call.
  void collect(std::span<const detail::CompileCache::Argument> arguments);
  /// Fills `tensors`, which keep the inputs as they are while their homes are assigned to.
  void hold();
  /// The same for one input.
  void hold(std::size_t input);
  void clear();

  Key key;                        ///< All that a plan depends on, but for `constness`.
  std::uint64_t constness = 0;    ///< A bit for each of the first 64 arguments. The others' are in the key.
  std::vector<std::size_t> ends;  ///< Where each argument's part of the key ends.
  std::vector<Tensor*> homes;     ///< Where each tensor lives in its argument.
  Tensors tensors;
  bool has_tracer = false;
};

/// As a result lies when it has memory of its own. Only an input can be other than dense.
inline Layout packed(const Layout& layout) {
  return dense_layout(layout.dtype, layout.shape, memory_order(layout));
}

/// A function traced and planned for one key.
class CompiledCall {
 public:
  /// Where a tensor of the result or of a changed argument comes from.
  struct Source {
    bool is_input;
    int index;
    bool is_weak;
  };

  CompiledCall(const detail::CompileCache::Call& call, const FlatArguments& arguments);
  ~CompiledCall();
  CompiledCall(const CompiledCall&) = delete;
  CompiledCall& operator=(const CompiledCall&) = delete;

  /// Whether it serves `arguments`, given that their key is its own.
  bool serves(const FlatArguments& arguments) const {
    return ((arguments.constness ^ constness_) & ~either_.load(std::memory_order_relaxed)) == 0;
  }
  /// From now on, lets each argument that `is_either`, and that the function could have changed and did not,
  /// be const or not.
  void serve_either(const detail::CompileCache::Call& call) const;

  /// Holds the inputs that would otherwise be lost, and makes those that may be overwritten `outputs`.
  void begin(FlatArguments& arguments, Tensors& outputs) const;
  /// A view that becomes state would change when the caller refills its memory, so it gives way to a copy.
  void copy_borrowed_state(FlatArguments& arguments) const;
  /// Once the program has run, assigns to the arguments that changed.
  void write_back(const FlatArguments& arguments, const Tensors& outputs) const;

  /// The caller's result, with placeholders for `fill_result` to replace.
  detail::TreeRef make_result(const detail::CompileCache::Call& call) const;
  void fill_result(detail::TreeRef result, const FlatArguments& arguments, const Tensors& outputs) const;
  /// Two sets of results to leave in the pool, for a caller who keeps each until the next arrives.
  Tensors reserve_results() const;

  const Program& program() const { return *program_; }
  detail::TreeRef result_model() const { return *result_model_; }
  const std::vector<Source>& results() const { return results_; }
  bool is_written_back(int output) const { return is_written_back_[output]; }
  /// Whether the program may throw, having written to some of its outputs.
  bool can_fail() const { return can_fail_; }

  static const Tensor& fetch(const Source& source, const FlatArguments& arguments, const Tensors& outputs) {
    return (source.is_input ? arguments.tensors : outputs)[source.index];
  }

 private:
  std::uint64_t constness_, changed_ = 0;  ///< A bit for each argument.
  mutable std::atomic<std::uint64_t> either_ = 0;

  std::optional<detail::AnyTree> result_model_;
  /// Copies of it, since threads that copied the same one would fight over its placeholders' counts.
  mutable std::array<std::atomic<const detail::AnyTree*>, stripe_count> result_models_{};
  std::vector<Source> results_;
  std::vector<std::pair<int, Source>> write_backs_;  ///< By the input that is replaced.
  std::vector<bool> is_written_back_, must_hold_;    ///< For each output, and for each input.
  std::optional<Program> program_;
  bool holds_any_ = false, can_fail_ = false;
};

}  // namespace wengert
