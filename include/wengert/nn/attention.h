#pragma once

#include "wengert/nn/dropout.h"
#include "wengert/nn/linear.h"

namespace wengert::nn {

struct AttentionOptions {
  /// Broadcasts to [..., queries, keys]. If `bool_`, true where a query may look; otherwise added to the
  /// scores.
  Tensor attn_mask = {};
  /// Query i sees only the keys up to `first_query` + i.
  bool is_causal = false;
  /// An integer scalar, which may change between calls of a compiled function. See below.
  Tensor first_query = 0;
  /// Multiplies the scores. By default 1 / sqrt(features).
  std::optional<double> scale = {};
};

/// softmax(query key^T * scale) value, for a query [..., queries, features], a key [..., keys, features] and
/// a value [..., keys, value features]. Leading axes broadcast. A query that may see no key gives zeros.
///
/// A cache of fixed capacity needs no recompiling, since the causal mask hides its unwritten, finite, part:
///
///     keys = dynamic_update_slice(std::move(keys), key, position, -2);  // and likewise the values
///     nn::scaled_dot_product_attention(query, keys, values, {.is_causal = true, .first_query = position});
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {}, Caller caller = {});

/// The softmax alone, [..., queries, keys]: to look at, or to pass through dropout before it meets the value.
Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options = {},
                         Caller caller = {});

/// Maps [..., length, heads * features] to [..., heads, length, features].
Tensor split_heads(const Tensor& x, std::int64_t heads, Caller caller = {});
/// Undoes `split_heads`.
Tensor merge_heads(const Tensor& x, Caller caller = {});

struct MultiheadAttentionOptions {
  double dropout = 0;  ///< Of the attention weights.
  bool bias = true;
  bool batch_first = false;
  DType dtype = f32;
};

/// As in PyTorch's layer, and unlike in its function, a `bool_` mask is true where a query may **not** look.
/// A floating-point mask is added to the scores. All three may be given together.
struct AttentionMasks {
  Tensor key_padding_mask = {};  ///< [batch, keys]
  Tensor attn_mask = {};         ///< [queries, keys] or [batch * heads, queries, keys]
  bool is_causal = false;
};

/// Attention with several heads, between projections of its inputs and of its result.
///
/// Sequences are [length, batch, embed_dim], or with `batch_first` [batch, length, embed_dim]. With dropout,
/// the const calls throw Error in training.
///
///     nn::MultiheadAttention attend(128, 4, rng, {.batch_first = true});
///     attend(zeros({12, 64, 128}), {.is_causal = true});  // shape [12, 64, 128]
struct MultiheadAttention {
  /// Throws Error unless the heads divide `embed_dim`.
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads, Rng& rng,
                     const MultiheadAttentionOptions& options = {}, Caller caller = {});

  /// Self-attention.
  Tensor operator()(const Tensor& x, const AttentionMasks& masks = {}, Caller caller = {});
  Tensor operator()(const Tensor& x, const AttentionMasks& masks = {}, Caller caller = {}) const;

  /// The result has the shape of `query`.
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionMasks& masks = {}, Caller caller = {});
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionMasks& masks = {}, Caller caller = {}) const;

  Tensor in_proj_weight;  ///< [3 * embed_dim, embed_dim]: for the query, the key and the value.
  Tensor in_proj_bias;    ///< [3 * embed_dim], or not `defined`.
  Linear out_proj;
  std::optional<Dropout> dropout;
  std::int64_t num_heads;
  bool batch_first;
  WG_FIELDS(in_proj_weight, in_proj_bias, out_proj, dropout, num_heads, batch_first)
};

}  // namespace wengert::nn
