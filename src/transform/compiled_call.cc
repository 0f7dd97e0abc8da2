#include "transform/compiled_call.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/copy_elements.h"
#include "base/fail.h"
#include "compiler/may_throw.h"
#include "graph/search.h"
#include "tensor/loan.h"
#include "tensor/trace.h"
#include "transform/state.h"
#include "wengert/base/threads.h"

namespace wengert {
namespace {

using detail::AnyTree;
using detail::CompileCache;
using detail::TreeRef;

void check_only_tensors_changed(TreeRef before, TreeRef after, std::size_t position) {
  if (plain_part(before) == plain_part(after)) return;
  fail(ErrorKind::trace,
       "compile: the function changes a plain value, or the structure, of its argument {}, which only its "
       "first call would do.\n"
       "  Keep what changes in a Tensor.",
       position);
}

// The argument and this call's own copy are the only handles, and nothing else views the memory.
bool can_overwrite(const Tensor& input) {
  const Concrete& concrete = *as_concrete(input);
  return concrete.handles.load(std::memory_order_acquire) == 2 && is_writable(concrete.array);
}

// Where an argument is in a mask. Those past the 64th are in none.
std::uint64_t bit_of(std::size_t position) { return position < 64 ? std::uint64_t{1} << position : 0; }

void put_placeholders(TreeRef tree) {
  const Tensor placeholder = 0;
  detail::for_each_leaf(tree, [&](Tensor& tensor, const Leaf& /*leaf*/) { tensor = placeholder; });
}

}  // namespace

void FlatArguments::collect(std::span<const CompileCache::Argument> arguments) {
  struct Collector final : detail::Walker {
    explicit Collector(FlatArguments& flat) : flat(flat) {}

    void on_tensor(Tensor& tensor) override {
      const Concrete* concrete = as_concrete(tensor);
      flat.has_tracer = flat.has_tracer || concrete == nullptr;
      if (concrete == nullptr) return;
      flat.key.add(concrete->array.layout, concrete->spec.device);
      flat.key.add(tensor.is_weak());
      flat.homes.push_back(&tensor);
    }
    void on_plain(const void* bytes, std::size_t size) override {
      // A copy of unknown length is a call and a stall, so the usual lengths are spelt out.
      switch (size) {
        case 1: return flat.key.add_bytes(bytes, 1);
        case 4: return flat.key.add_bytes(bytes, 4);
        case 8: return flat.key.add_bytes(bytes, 8);
        default: return flat.key.add_bytes(bytes, size);
      }
    }

    FlatArguments& flat;
  } collector(*this);

  key.add(thread_count());
  key.add(rank_count());
  for (const CompileCache::Argument& argument : arguments) {
    key.add(argument.tree.type());
    if (argument.is_const) constness |= bit_of(ends.size());
    if (bit_of(ends.size()) == 0) key.add(argument.is_const);
    argument.tree.walk(collector);
    ends.push_back(key.words().size());
  }
}

void FlatArguments::hold() {
  for (std::size_t input = 0; input < homes.size(); ++input) hold(input);
}

void FlatArguments::hold(std::size_t input) {
  tensors.resize(homes.size());
  if (!tensors[input].defined()) tensors[input] = *homes[input];
}

void FlatArguments::clear() {
  key.clear();
  constness = 0;
  ends.clear();
  tensors.clear();
  homes.clear();
  has_tracer = false;
}

CompiledCall::CompiledCall(const CompileCache::Call& call, const FlatArguments& arguments)
    : constness_(arguments.constness) {
  const auto trace = std::make_shared<Trace>("compile");
  OpGraph& graph = trace->graph;
  std::unordered_map<OpGraph::Id, int> output_of;
  std::unordered_set<int> inputs_passed_on;
  const int input_count = static_cast<int>(arguments.tensors.size());
  // The inputs are the graph's first values, so their ids are their positions.
  const auto source_of = [&](const Tensor& tensor) -> Source {
    const OpGraph::Id value = trace->value(tensor);
    if (value < input_count) {
      inputs_passed_on.insert(value);
      return {true, value, tensor.is_weak()};
    }
    const auto [entry, is_new] = output_of.try_emplace(value, std::ssize(graph.outputs));
    if (is_new) graph.outputs.push_back(value);
    return {false, entry->second, tensor.is_weak()};
  };

  {
    const TracingScope scope(*trace);
    std::vector<AnyTree> copies;
    for (const CompileCache::Argument& argument : call.arguments) {
      detail::for_each_leaf(copies.emplace_back(argument.tree.copy()),
                            [&](Tensor& tensor, const Leaf& /*leaf*/) {
                              tensor = trace->input(tensor.spec(), tensor.is_weak());
                            });
    }
    result_model_ = call.run(copies);

    int input = 0;
    for (std::size_t position = 0; position < copies.size(); ++position) {
      check_only_tensors_changed(call.arguments[position].tree, copies[position], position - 1);
      for (const Tensor& tensor : detail::leaves(copies[position])) {
        if (trace->value(tensor) != input || tensor.is_weak() != arguments.tensors[input].is_weak()) {
          write_backs_.emplace_back(input, source_of(tensor));
          changed_ |= bit_of(position);
        }
        ++input;
      }
    }
    for (const Tensor& tensor : detail::leaves(*result_model_)) results_.push_back(source_of(tensor));
    put_placeholders(*result_model_);  // The model must not keep the trace alive.
  }

  Signature signature;
  for (const Tensor& tensor : arguments.tensors)
    signature.inputs.push_back(as_concrete(tensor)->array.layout);
  signature.outputs.resize(graph.outputs.size());
  for (const auto& [input, source] : write_backs_) {
    const bool fits = !source.is_input && graph.spec(graph.outputs[source.index]) == graph.spec(input) &&
                      is_dense(signature.inputs[input]);
    if (fits && !inputs_passed_on.contains(input)) signature.outputs[source.index].replaces = input;
  }
  program_.emplace(graph, signature, true);
  can_fail_ = std::ranges::any_of(program_->plan()->steps, step_may_throw);

  // A user's callback might assign to any argument.
  must_hold_.assign(input_count,
                    std::ranges::any_of(graph.nodes(), is_or_holds<prim::Callback>, &OpGraph::Node::op));
  for (const int input : inputs_passed_on) must_hold_[input] = true;
  is_written_back_.resize(graph.outputs.size());
  for (const auto& [input, source] : write_backs_) {
    must_hold_[input] = true;
    if (!source.is_input) is_written_back_[source.index] = true;
  }
  holds_any_ = std::ranges::count(must_hold_, true) > 0;
}

CompiledCall::~CompiledCall() {
  for (const auto& model : result_models_) delete model.load();
}

void CompiledCall::serve_either(const CompileCache::Call& call) const {
  for (std::size_t position = 0; position < call.arguments.size(); ++position) {
    if (call.arguments[position].is_either) either_ |= bit_of(position) & ~changed_ & ~constness_;
  }
}

void CompiledCall::begin(FlatArguments& arguments, Tensors& outputs) const {
  outputs.resize(program_->output_count());
  // A copy costs two atomic operations, on a count that all threads serving one model would fight over.
  if (!holds_any_) return;
  for (std::size_t input = 0; input < must_hold_.size(); ++input) {
    if (must_hold_[input]) arguments.hold(input);
  }
  // One object may be passed twice, once to be changed. A copy of the other keeps it from being overwritten.
  for (std::size_t input = 0; input < must_hold_.size(); ++input) {
    if (!must_hold_[input] && can_overwrite(*arguments.homes[input])) arguments.hold(input);
  }
  for (int index = 0; index < program_->output_count(); ++index) {
    const std::optional<int> replaced = program_->output(index).replaces;
    if (replaced && can_overwrite(arguments.tensors[*replaced]))
      outputs[index] = arguments.tensors[*replaced];
  }
}

void CompiledCall::copy_borrowed_state(FlatArguments& arguments) const {
  for (const auto& [input, source] : write_backs_) {
    if (!source.is_input) continue;
    const Array& array = as_concrete(arguments.tensors[source.index])->array;
    if (array.buffer.data() != nullptr || array.layout.count() == 0) continue;
    Tensor copy = allocate_tensor(packed(array.layout), cpu);
    const Array& own = as_concrete(copy)->array;
    copy_elements(own.data, own.layout, array.data, array.layout);
    arguments.tensors[source.index] = std::move(copy);
  }
}

void CompiledCall::write_back(const FlatArguments& arguments, const Tensors& outputs) const {
  for (const auto& [input, source] : write_backs_) {
    Access::replace(*arguments.homes[input],
                    Access::with_weakness(fetch(source, arguments, outputs), source.is_weak));
  }
}

TreeRef CompiledCall::make_result(const CompileCache::Call& call) const {
  std::atomic<const AnyTree*>& shared = result_models_[stripe_of_this_thread()];
  const AnyTree* model = shared.load(std::memory_order_acquire);
  if (model == nullptr) {
    auto copy = std::make_unique<const AnyTree>(result_model_->copy());
    put_placeholders(*copy);
    if (shared.compare_exchange_strong(model, copy.get())) model = copy.release();
  }
  return call.make_result(*model);
}

void CompiledCall::fill_result(TreeRef result, const FlatArguments& arguments, const Tensors& outputs) const {
  auto source = results_.begin();
  detail::for_each_leaf(result, [&](Tensor& tensor, const Leaf& /*leaf*/) {
    tensor = Access::with_weakness(fetch(*source, arguments, outputs), source->is_weak);
    ++source;
  });
}

Tensors CompiledCall::reserve_results() const {
  Tensors spares;
  for (const Source& source : results_) {
    if (!source.is_input)
      spares.insert(spares.end(),
                    {program_->allocate_output(source.index), program_->allocate_output(source.index)});
  }
  return spares;
}

}  // namespace wengert
