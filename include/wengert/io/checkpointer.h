#pragma once

#include "wengert/io/checkpoint.h"

namespace wengert {

struct CheckpointOptions {
  std::string path;           ///< A safetensors file. Its folder is made if need be.
  std::int64_t every = 1000;  ///< Steps from one save to the next.
  bool resume = false;
  /// Any text that says what the tensors do not, such as "seed 0, batch 64". Resuming with another is an
  /// Error.
  std::string settings = {};
  nn::Selection any_shape = {};  ///< Tensors that grow during the run.
};

/// Saves a run now and then, so that it can be killed at any moment and continue bit for bit.
///
///     struct Run { Net net; optim::Adam adam; Rng rng; WG_FIELDS(net, adam, rng) };
///     Run run{net, adam, rng};
///     Checkpointer checkpoints({.path = "out/run.safetensors", .every = 1000, .resume = true});
///     checkpoints.restore(run);
///     while (checkpoints.steps() < 2000) {
///       step(run);
///       checkpoints.count_step(run);
///     }
///
/// `run` is any tree that holds all that changes. Each save is atomic, so no signal handler is needed.
///
/// With several ranks, `run` must be the same on all. Rank 0 writes and reads the file, and all restore
/// together.
class Checkpointer {
 public:
  /// Throws Error if the path cannot be written, so that this is known before any work is done.
  explicit Checkpointer(CheckpointOptions options, Caller caller = {});

  /// Loads `run` and returns true, if asked to resume and there is a checkpoint. A run that was killed before
  /// its first one starts over.
  template <class Run>
  bool restore(Run& run, Caller caller = {}) {
    CallScope scope("restore", caller);
    return restore_tensors(detail::walk_of(run));
  }

  /// Call it when a step is complete. Returns whether it saved.
  template <class Run>
  bool count_step(const Run& run, Caller caller = {}) {
    const bool is_due = ++steps_ % options_.every == 0;
    if (is_due) save(run, caller);
    return is_due;
  }

  /// Saves now, whether or not it is due.
  template <class Run>
  void save(const Run& run, Caller caller = {}) const {
    CallScope scope("save", caller);
    save_named(nn::named_tensors(run));
  }

  /// The steps counted, those before a resume included.
  std::int64_t steps() const { return steps_; }

 private:
  bool restore_tensors(detail::WalkTensors walk);
  bool read(detail::WalkTensors walk);
  void save_named(NamedTensors run) const;

  CheckpointOptions options_;
  std::int64_t steps_ = 0;
};

}  // namespace wengert
