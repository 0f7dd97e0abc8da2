#pragma once

// Generating sequences of tokens from a model that predicts the next one.

#include "wengert/tensor/random.h"
#include "wengert/transform/compile.h"

namespace wengert::nn {

struct SampleOptions {
  double temperature = 1;                  ///< Divides the logits. 0 always takes the likeliest token.
  std::optional<std::int64_t> top_k = {};  ///< Draws from only this many of the likeliest.
};

/// Draws one i64 token for each row of `logits` [..., vocabulary].
Tensor sample(const Tensor& logits, Rng& rng, const SampleOptions& options = {}, Caller caller = {});

/// How long to go on.
struct Extent {
  Extent(std::int64_t count, std::optional<std::int64_t> end_token = {})
      : count(count), end_token(end_token) {}

  std::int64_t count;  ///< The most new tokens.
  /// A sequence that has produced this only repeats it, and generation stops once all have.
  std::optional<std::int64_t> end_token;
};

struct BeamOptions {
  std::int64_t width = 4;
  /// The last beams are ranked by log-probability / length^length_penalty, so above 0 favours long ones.
  double length_penalty = 0;
  /// The axis of the memory's tensors that runs over the batch: 1 for the hidden state of a `GRU` or `LSTM`.
  /// Scalars are shared by all sequences.
  int batch_axis = 0;
};

/// The sequences that a beam search ends with, the best first. If fewer are possible than the width, the
/// rest are left out or have a log-probability of -infinity.
struct Beams {
  Tensor tokens;             ///< i64[batch, beams, length], without the prompt.
  Tensor log_probabilities;  ///< [batch, beams]
  WG_FIELDS(tokens, log_probabilities)
};

namespace detail {

/// Shows the model one more token of each sequence, [batch, 1], and returns its logits.
using Advance = FunctionRef<Tensor(const Tensor&)>;

/// Without an `rng`, the temperature must be 0.
Tensor generate(Advance advance, const Tensor& prompt, const Extent& extent, Rng* rng,
                const SampleOptions& options);
Beams beam_search(Advance advance, wengert::detail::TreeRef memory, const Tensor& prompt,
                  const Extent& extent, const BeamOptions& options);

}  // namespace detail

/// Continues prompts with a model, one token at a time, through one compiled step.
///
/// `Model` is a tree with the member `Tensor next(Memory& memory, const Tensor& tokens) const`, which notes
/// `tokens` [batch, 1] in `memory` and returns the logits [batch, vocabulary] of those that follow.
///
/// The memory is a tree whose tensors keep their shapes, such as a `KeyValueCache` or a hidden state. The
/// step is then compiled once for each batch size, whatever the lengths and the options.
///
///     const nn::Decoder decoder(gpt);
///     decoder.sample(gpt.empty_cache(1, 256), prompt, 200, rng, {.temperature = 0.8, .top_k = 40});
///
/// A `prompt` is integers [batch, length], with a length of at least 1, and `memory` is as it should be
/// before the first of them. Results hold only the new tokens.
template <Tree Model>
class Decoder {
 public:
  /// Keeps a copy of `model`, which shares its memory.
  explicit Decoder(Model model) : model_(std::move(model)) {}

  /// Takes the likeliest token each time. Returns i64[batch, length].
  template <Tree Memory>
  Tensor greedy(Memory memory, const Tensor& prompt, const Extent& extent, Caller caller = {}) const {
    CallScope scope("greedy", caller);
    return detail::generate(advancing(memory), prompt, extent, nullptr, {.temperature = 0});
  }

  /// Draws each token with `nn::sample`.
  template <Tree Memory>
  Tensor sample(Memory memory, const Tensor& prompt, const Extent& extent, Rng& rng,
                const SampleOptions& options = {}, Caller caller = {}) const {
    CallScope scope("sample", caller);
    return detail::generate(advancing(memory), prompt, extent, &rng, options);
  }

  /// Keeps the `width` likeliest continuations of each prompt after every token. They run as a batch that
  /// much larger.
  template <Tree Memory>
  Beams beam_search(Memory memory, const Tensor& prompt, const Extent& extent,
                    const BeamOptions& options = {}, Caller caller = {}) const {
    CallScope scope("beam_search", caller);
    return detail::beam_search(advancing(memory), memory, prompt, extent, options);
  }

  /// How many times the model's step has been traced.
  int compile_count() const { return step_.compile_count(); }

 private:
  struct Step {
    template <class Memory>
    Tensor operator()(const Model& model, Memory& memory, const Tensor& tokens) const {
      return model.next(memory, tokens);
    }
  };

  template <class Memory>
  auto advancing(Memory& memory) const {
    return [this, &memory](const Tensor& tokens) { return step_(model_, memory, tokens); };
  }

  Model model_;
  Compiled<Step> step_{Step{}};
};

}  // namespace wengert::nn
