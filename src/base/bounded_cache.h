#pragma once

#include <memory>
#include <unordered_map>

#include "base/key.h"

namespace wengert {

/// One thread's cache, which starts over when it is full. `SharedCache` is for many threads.
template <class Value, std::size_t capacity>
class BoundedCache {
 public:
  /// An empty key to fill in. Its memory is reused, so that a hit allocates nothing.
  Key& new_key() {
    key_.clear();
    return key_;
  }

  /// The value for that key. `make` may use the cache too.
  template <class Make>
  std::shared_ptr<const Value> find_or_make(Make make) {
    if (const auto known = values_.find(key_); known != values_.end()) return known->second;
    Key key = key_;
    std::shared_ptr<const Value> value = make();
    if (values_.size() >= capacity) values_.clear();
    return values_[std::move(key)] = std::move(value);
  }

 private:
  Key key_;
  std::unordered_map<Key, std::shared_ptr<const Value>, Key::Hash> values_;
};

}  // namespace wengert
