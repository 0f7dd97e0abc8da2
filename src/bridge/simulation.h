#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "tensor/data.h"
#include "wengert/bridge/calls.h"

namespace wengert::bridge {

/// One run of `call_scalar`: its tape, and the tensors that its results depend on. Those are the arguments,
/// and after them whatever `call_tensor` uses inside that a transform is following.
class Simulation {
 public:
  Simulation(FunctionRef<detail::Vars(std::span<detail::Vars>)> function, std::span<const Tensor> arguments);

  std::vector<double> results() const;
  Tensors take_sources() { return std::move(sources_); }

  /// A cotangent for each source, in which one that holds nothing is zero. Any thread may ask.
  Tensors pull_back(std::span<const double> cotangents);

  // The rest serves `call_tensor`.

  /// The one that is running on this thread, if its tape is the current one.
  static Simulation* current();
  /// Returns the position of `tensor` among the sources.
  std::size_t add_source(const Tensor& tensor);
  /// A variable that keeps an operation on the tape even if its other inputs are constants.
  const Var<double>& anchor() const { return anchor_; }
  /// Called from the tape's reverse sweep.
  void add_cotangent(std::size_t source, const Tensor& cotangent);

 private:
  scalar::Tape<double> tape_;
  Var<double> anchor_ = tape_.variable(0);
  detail::Vars outputs_;
  Tensors sources_;
  std::vector<std::pair<std::size_t, Shape>> on_tape_;  ///< The arguments whose elements are variables.
  std::unordered_map<const void*, std::size_t> positions_;

  std::mutex mutex_;
  // Of those that hold the mutex or wait for it.
  std::atomic<int> sweepers_ = 0;
  std::atomic<pid_t> sweepers_process_ = 0;
  std::size_t source_count_ = 0;
  Tensors cotangents_;  ///< Of the sweep in progress.
};

}  // namespace wengert::bridge
