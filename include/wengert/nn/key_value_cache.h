#pragma once

#include "wengert/tensor/tree.h"

namespace wengert::nn {

/// The keys and values of the tokens so far, for each layer of causal attention.
///
/// Its capacity is fixed and its length is a tensor, so a compiled step that takes it by reference keeps one
/// plan as it fills.
///
///     nn::KeyValueCache cache(layers, {{batch, heads, capacity, features}});
///     x = embed(tokens) + place(cache.positions(tokens.size(1)));
///     Tensor attended = cache.attend(layer, query, key, value);  // in each layer
///     cache.advance(tokens.size(1));
struct KeyValueCache {
  /// An empty cache. `spec` is that of one layer's keys, and of its values: [..., capacity, features].
  KeyValueCache(std::int64_t layers, const Spec& spec, Caller caller = {});

  /// i64[count]: the positions that the next tokens take.
  Tensor positions(std::int64_t count, Caller caller = {}) const;

  /// Stores the `key` and `value` [..., count, features] of new tokens. Returns their `query`'s causal
  /// attention over all the tokens, old and new. Throws Error if there is no room for them.
  Tensor attend(std::int64_t layer, const Tensor& query, const Tensor& key, const Tensor& value,
                Caller caller = {});

  /// Moves past the new tokens, once every layer has seen them.
  void advance(std::int64_t count, Caller caller = {});

  std::vector<Tensor> keys, values;
  Tensor length;  ///< An i64 scalar.
  WG_FIELDS(keys, values, length)
};

}  // namespace wengert::nn
