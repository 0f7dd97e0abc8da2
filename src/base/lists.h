#pragma once

#include <optional>
#include <vector>

namespace wengert {

/// `list[first, last)`, or to its end.
template <class List>
std::vector<typename List::value_type> part_of(const List& list, std::size_t first,
                                               std::optional<std::size_t> last = {}) {
  return {list.begin() + first, list.begin() + last.value_or(list.size())};
}

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace wengert
