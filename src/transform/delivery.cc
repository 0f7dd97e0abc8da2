#include "transform/delivery.h"

#include <algorithm>

#include "base/copy_elements.h"
#include "base/fail.h"
#include "base/working_memory.h"
#include "tensor/eager.h"
#include "tensor/loan.h"

namespace wengert {
namespace {

const Plan::Port& port_of(const CompiledCall& compiled, const CompiledCall::Source& source) {
  const Plan& plan = *compiled.program().plan();
  return (source.is_input ? plan.inputs : plan.outputs)[source.index];
}

// Of a tree's structure, keys and plain values.
std::size_t hash_but_for_tensors(detail::TreeRef tree) {
  struct Hasher final : detail::Walker {
    void on_plain(const void* bytes, std::size_t size) override {
      const std::size_t own = std::hash<std::string_view>()({static_cast<const char*>(bytes), size});
      before_last = std::exchange(hash, hash * 31 + own);
    }
    // The last plain value only said whether this one is frozen.
    void on_tensor(Tensor& /*tensor*/) override { hash = before_last * 31; }
    std::size_t hash = 1, before_last = 0;
  } hasher;
  tree.walk(hasher);
  return hasher.hash;
}

// True if each axis steps over all those with shorter strides, as in any block of a dense array.
bool gives_each_element_a_place(const Layout& layout) {
  for (int axis = 0; axis < layout.rank() && layout.count() > 0; ++axis) {
    const std::int64_t step = std::abs(layout.strides[axis]);
    std::int64_t inner_reach = 0;
    for (int other = 0; other < layout.rank(); ++other) {
      const std::int64_t stride = std::abs(layout.strides[other]);
      if (other != axis && stride <= step) inner_reach += (layout.shape[other] - 1) * stride;
    }
    if (layout.shape[axis] > 1 && step <= inner_reach) return false;
  }
  return true;
}

}  // namespace

void Delivery::add(const Destination& memory) {
  const auto& [data, dtype, shape, strides] = memory;
  check_size(shape);
  const bool is_empty = element_count(shape) == 0;
  if (data == nullptr && !is_empty) fail(ErrorKind::value, "into: destination {} is null.", places_.size());
  if (strides && (strides->size() != shape.size() || !gives_each_element_a_place({dtype, shape, *strides}))) {
    fail(ErrorKind::shape, "into: the strides {} of destination {} do not give each element of {} a place.",
         *strides, places_.size(), shape);
  }
  places_.push_back({.data = data,
                     .layout = strides ? Layout{dtype, shape, *strides} : row_major_layout(dtype, shape),
                     .takes_any_shape = !strides && shape.size() == 1});
}

void Delivery::add_tensors(detail::TreeRef tree) {
  latest_tree_.emplace(tree);
  detail::for_each_leaf(tree, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    const Concrete* concrete = as_concrete(tensor);
    if (concrete == nullptr)
      fail(ErrorKind::trace, "into: destination {} is a tensor that a transform follows.", places_.size());
    if (concrete->array.buffer.data() == nullptr && concrete->array.layout.count() > 0) {
      fail(ErrorKind::value,
           "into: destination {} is a view of borrowed memory, which is only read.\n"
           "  Pass the memory itself, as a std::span or a wg::Destination.",
           places_.size());
    }
    places_.push_back({.data = concrete->array.data, .layout = concrete->array.layout, .leaf = &tensor});
  });
}

void Delivery::match(Place& place, std::size_t position, const Plan::Port& result) {
  const Layout& layout = result.layout;
  const Device device = place.leaf != nullptr ? place.leaf->device() : cpu;
  const bool has_size =
      place.takes_any_shape ? place.layout.count() == layout.count() : place.layout.shape == layout.shape;
  const bool has_type = place.layout.dtype == layout.dtype;
  if (!has_size || !has_type || (place.leaf != nullptr && device != result.device)) {
    fail(!has_size   ? ErrorKind::shape
         : !has_type ? ErrorKind::type
                     : ErrorKind::device,
         "into: result {} is {}, but its destination is {}.", position,
         Spec{layout.shape, layout.dtype, result.device},
         Spec{place.layout.shape, place.layout.dtype, device});
  }
  if (place.takes_any_shape) place.layout = row_major_layout(layout.dtype, layout.shape);
  if (place.leaf == nullptr) return;

  const Concrete& concrete = *as_concrete(*place.leaf);
  if (device != cpu) {
    place.data = nullptr;  // It takes the result's handle.
  } else if (concrete.handles.load(std::memory_order_acquire) == 1 && is_writable(concrete.array) &&
             is_dense(place.layout)) {
    place.value = *place.leaf;
  } else {
    place.layout = packed(layout);
    place.value = allocate_tensor(place.layout, cpu);
    place.data = as_concrete(place.value)->array.data;
  }
}

bool Delivery::check_overlaps(const FlatArguments& arguments) {
  using Owner = Reach::Owner;
  reaches_.clear();
  const auto note = [&](const std::byte* data, const Layout& layout, Owner owner) {
    if (data == nullptr || layout.count() == 0) return;
    const auto first = reinterpret_cast<std::uintptr_t>(data);
    Reach& reach = reaches_.emplace_back(Reach{first, first + size_of(layout.dtype), owner});
    for (int axis = 0; axis < layout.rank(); ++axis) {
      const std::int64_t bytes = (layout.shape[axis] - 1) * layout.strides[axis] * size_of(layout.dtype);
      (bytes < 0 ? reach.begin : reach.end) += bytes;
    }
    if (owner != Owner::input && reach.end - reach.begin == layout.bytes()) reach.owner = Owner::dense_place;
  };
  for (const Tensor* input : arguments.homes) {
    const Array& array = as_concrete(*input)->array;
    note(array.data, array.layout, Owner::input);
  }
  for (const Place& place : places_) {
    note(place.data, place.layout, Owner::strided_place);
    // A Tensor that is named twice gets new memory once, so only its handle overlaps.
    note(reinterpret_cast<const std::byte*>(place.leaf), row_major_layout(u8, {1}), Owner::strided_place);
  }

  std::ranges::sort(reaches_, {}, &Reach::begin);
  std::uintptr_t inputs_end = 0, places_end = 0, dense_places_end = 0;
  std::uintptr_t latest_place = 0;
  bool overlaps_input = false;
  for (const auto& [begin, end, owner] : reaches_) {
    overlaps_input |= begin < (owner == Owner::input ? places_end : inputs_end);
    std::uintptr_t& furthest = owner == Owner::input ? inputs_end : places_end;
    furthest = std::max(furthest, end);
    // Strided places may interleave, as two blocks of one matrix do.
    if ((owner == Owner::dense_place && begin < std::exchange(dense_places_end, end)) ||
        (owner != Owner::input && begin == std::exchange(latest_place, begin)))
      fail(ErrorKind::value, "into: two destinations overlap.");
  }
  return overlaps_input;
}

void Delivery::run(const CompiledCall& compiled, const FlatArguments& arguments, Tensors& outputs,
                   bool can_fail, FunctionRef<void()> compute) {
  const std::vector<CompiledCall::Source>& results = compiled.results();
  if (places_.size() != results.size()) {
    fail(ErrorKind::value,
         "into: the result has {} tensors, but there are {} destinations.\n"
         "  Pass several as std::tie(a, b). A Tensor that holds nothing is no destination.",
         results.size(), places_.size());
  }
  if (const detail::TreeRef model = compiled.result_model();
      latest_tree_ && latest_tree_->type() == model.type() &&
      hash_but_for_tensors(*latest_tree_) != hash_but_for_tensors(model)) {
    fail(ErrorKind::value,
         "into: the result and its destination differ in a key, a length or a plain value, and only tensors "
         "are written.");
  }
  for (std::size_t index = 0; index < results.size(); ++index)
    match(places_[index], index, port_of(compiled, results[index]));
  const bool overlaps_input = check_overlaps(arguments);

  std::int64_t staged_bytes = 0;
  is_bound_.assign(outputs.size(), false);
  for (std::size_t index = 0; index < results.size(); ++index) {
    Place& place = places_[index];
    const auto [is_input, source, is_weak] = results[index];
    const Plan::Port& port = port_of(compiled, results[index]);
    if (port.device != cpu || (is_input && !overlaps_input)) continue;
    if (!is_input) {
      if (compiled.is_written_back(source) || is_bound_[source]) continue;
      is_bound_[source] = true;
      if (!can_fail && !overlaps_input && same_addresses(place.layout, port.layout)) {
        outputs[source] = make_concrete({{}, place.data, port.layout});
        continue;
      }
    }
    place.staged = staged_bytes;
    staged_bytes += round_up(port.layout.bytes(), memory_alignment);
  }

  const WorkingMemory stage(WorkingMemory::Use::results, staged_bytes);
  for (std::size_t index = 0; index < results.size(); ++index) {
    Place& place = places_[index];
    if (place.staged < 0) continue;
    const Layout& layout = port_of(compiled, results[index]).layout;
    std::byte* const data = stage.data() + place.staged;
    if (results[index].is_input) {
      place.source = make_concrete({{}, data, packed(layout)});
      copy_elements(data, packed(layout), as_concrete(arguments.tensors[results[index].index])->array.data,
                    layout);
    } else {
      outputs[results[index].index] = make_concrete({{}, data, layout});
    }
  }

  compute();
  for (std::size_t index = 0; index < results.size(); ++index) {
    Place& place = places_[index];
    if (!place.source.defined()) place.source = CompiledCall::fetch(results[index], arguments, outputs);
    if (place.data != nullptr && place.source.device() != cpu)
      place.source = make_concrete(on_host(place.source));
  }

  // Nothing can fail from here on.
  compiled.write_back(arguments, outputs);
  for (std::size_t index = 0; index < results.size(); ++index) {
    const Place& place = places_[index];
    const Array& source = as_concrete(place.source)->array;
    if (place.data != nullptr && place.data != source.data)
      copy_elements(place.data, place.layout, source.data, source.layout);
    if (place.leaf != nullptr) {
      Access::replace(*place.leaf, Access::with_weakness(place.value.defined() ? place.value : place.source,
                                                         results[index].is_weak));
    }
  }
}

void Delivery::reserve(const CompiledCall& compiled) {
  const Plan& plan = *compiled.program().plan();
  places_.reserve(compiled.results().size());
  reaches_.reserve(plan.inputs.size() + 2 * compiled.results().size());
  is_bound_.reserve(plan.outputs.size());
  std::int64_t staged_bytes = 0;
  for (const CompiledCall::Source& source : compiled.results()) {
    const Plan::Port& port = port_of(compiled, source);
    if (port.device == cpu) staged_bytes += round_up(port.layout.bytes(), memory_alignment);
  }
  WorkingMemory::reserve(WorkingMemory::Use::results, staged_bytes);
}

}  // namespace wengert
