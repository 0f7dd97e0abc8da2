#pragma once

#include "transform/compiled_call.h"

namespace wengert {

/// Takes the results of one call of `into` to the caller's places. Reusing one allocates nothing.
///
/// The plan writes straight to a place where nobody could tell. Other results wait in the thread's working
/// memory until the plan has succeeded.
class Delivery final : public detail::Places {
 public:
  void add(const Destination& memory) override;
  void add_tensors(detail::TreeRef tree) override;

  /// Checks the places, points `outputs` at memory, calls `compute`, and delivers. Changes nothing if it
  /// throws.
  void run(const CompiledCall& compiled, const FlatArguments& arguments, Tensors& outputs, bool can_fail,
           FunctionRef<void()> compute);
  /// Readies this thread for the results of `compiled`.
  void reserve(const CompiledCall& compiled);
  void clear() {
    places_.clear();
    latest_tree_.reset();
  }

 private:
  struct Place {
    std::byte* data = nullptr;
    Layout layout;
    bool takes_any_shape = false;
    Tensor* leaf = nullptr;    ///< If the place is a Tensor.
    Tensor value;              ///< What that will hold.
    Tensor source;             ///< The result.
    std::int64_t staged = -1;  ///< Where in the working memory the result waits, if it does.
  };

  /// The addresses from a tensor's first byte to past its last.
  struct Reach {
    enum class Owner : std::uint8_t { input, strided_place, dense_place };
    std::uintptr_t begin, end;
    Owner owner;
  };

  static void match(Place& place, std::size_t position, const Plan::Port& result);
  /// Whether a place may share memory with an input. Throws Error if two places surely do with each other.
  bool check_overlaps(const FlatArguments& arguments);

  std::vector<Place> places_;
  std::optional<detail::TreeRef> latest_tree_;
  std::vector<Reach> reaches_;
  std::vector<bool> is_bound_;  ///< For each output.
};

}  // namespace wengert
