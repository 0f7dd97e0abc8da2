#pragma once

#include "wengert/nn/dropout.h"

namespace wengert::nn {

struct CellOptions {
  bool bias = true;
  DType dtype = f32;
};

/// One step of a gated recurrent unit. The rows of each parameter are the reset, update and new gates.
struct GRUCell {
  using Hidden = Tensor;

  /// Draws the parameters uniformly within ±1 / sqrt(hidden_size), on the device of `rng`.
  GRUCell(std::int64_t input_size, std::int64_t hidden_size, Rng& rng, const CellOptions& options = {},
          Caller caller = {});

  /// The next hidden state, from `x` [batch, input_size] and `hidden` [batch, hidden_size].
  Hidden operator()(const Tensor& x, const Hidden& hidden, Caller caller = {}) const;

  Tensor weight_ih, weight_hh;  ///< [3 * hidden_size, input_size] and [3 * hidden_size, hidden_size]
  Tensor bias_ih, bias_hh;      ///< [3 * hidden_size], or not `defined`.
  WG_FIELDS(weight_ih, weight_hh, bias_ih, bias_hh)
};

/// What a long short-term memory carries from step to step: its output and its cell.
struct LSTMHidden {
  Tensor h, c;
  WG_FIELDS(h, c)
};

/// As `GRUCell`, with four gates: input, forget, cell and output.
struct LSTMCell {
  using Hidden = LSTMHidden;

  LSTMCell(std::int64_t input_size, std::int64_t hidden_size, Rng& rng, const CellOptions& options = {},
           Caller caller = {});

  Hidden operator()(const Tensor& x, const Hidden& hidden, Caller caller = {}) const;

  Tensor weight_ih, weight_hh, bias_ih, bias_hh;
  WG_FIELDS(weight_ih, weight_hh, bias_ih, bias_hh)
};

struct RecurrentOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;  ///< Between layers.
  bool bidirectional = false;
  DType dtype = f32;
};

/// Layers of cells, run along a sequence. Parameters are named as in PyTorch: `weight_ih_l0`,
/// `bias_hh_l1_reverse`.
///
/// Sequences are [length, batch, features], or with `batch_first` [batch, length, features]. Each tensor of a
/// hidden state is [layers * directions, batch, hidden_size]. With dropout, the const calls throw Error in
/// training.
///
///     nn::GRU gru(64, 128, rng);
///     auto [outputs, hidden] = gru(zeros({50, 32, 64}));  // shapes [50, 32, 128] and [1, 32, 128]
template <class Cell>
class Recurrent {
 public:
  using Hidden = typename Cell::Hidden;
  using Result = std::pair<Tensor, Hidden>;

  Recurrent(std::int64_t input_size, std::int64_t hidden_size, Rng& rng, const RecurrentOptions& options = {},
            Caller caller = {});

  /// The last layer's outputs, with the directions side by side, and the final hidden state. Without a first
  /// hidden state, it starts from zeros.
  Result operator()(const Tensor& x, const Hidden& hidden = {}, Caller caller = {});
  Result operator()(const Tensor& x, const Hidden& hidden = {}, Caller caller = {}) const;

  /// One step in time, for generating: maps `x` [batch, input_size] to an output [batch, hidden_size].
  /// Throws Error if the layer is bidirectional, or has dropout and is in training.
  Result step(const Tensor& x, const Hidden& hidden, Caller caller = {}) const;

  /// Zeros, of the parameters' type and on their device.
  Hidden initial_hidden(std::int64_t batch) const;

  /// Directions alternate within each layer, as they do in a hidden state.
  Cell& cell(std::size_t index) { return cells_.at(index); }
  const Cell& cell(std::size_t index) const { return cells_.at(index); }

  void wg_walk(wengert::detail::Walker& walker);

 private:
  Result run(const Tensor& x, const Hidden& hidden, FunctionRef<Tensor(const Tensor&)> between_layers) const;

  std::vector<Cell> cells_;
  std::vector<std::string> names_;  ///< Of the cells' tensors; kept so that a walk allocates nothing.
  std::optional<Dropout> dropout_;
  bool batch_first_, bidirectional_;
};

/// The recurrent layers. The hidden state of a GRU is a Tensor, and that of an LSTM an LSTMHidden.
using GRU = Recurrent<GRUCell>;
using LSTM = Recurrent<LSTMCell>;
extern template class Recurrent<GRUCell>;
extern template class Recurrent<LSTMCell>;

}  // namespace wengert::nn
