#include "transform/compiled_call.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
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

  key.add(std::int64_t{rank_count()} << 32 | thread_count());
  for (const CompileCache::Argument& argument : arguments) {
    key.add(argument.tree.type());
    key.add(argument.is_const);
    argument.tree.walk(collector);
    ends.push_back(key.words().size());
  }
}

void FlatArguments::hold() {
  for (std::size_t index = tensors.size(); index < homes.size(); ++index) tensors.push_back(*homes[index]);
}

void FlatArguments::clear() {
  key.clear();
  ends.clear();
  tensors.clear();
  homes.clear();
  has_tracer = false;
}

CompiledCall::CompiledCall(const CompileCache::Call& call, const FlatArguments& arguments) {
  const auto trace = std::make_shared<Trace>("compile");
  Graph& graph = trace->graph;
  std::unordered_map<Graph::Id, int> output_of;
  std::unordered_set<int> inputs_passed_on;
  const int input_count = static_cast<int>(arguments.tensors.size());
  // The inputs are the graph's first values, so their ids are their positions.
  const auto source_of = [&](const Tensor& tensor) -> Source {
    const Graph::Id value = trace->value(tensor);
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
        }
        ++input;
      }
    }
    const Tensor placeholder = 0;  // The model must not keep the trace alive.
    detail::for_each_leaf(*result_model_, [&](Tensor& tensor, const Leaf& /*leaf*/) {
      results_.push_back(source_of(std::exchange(tensor, placeholder)));
    });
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
  outputs_ = std::move(signature.outputs);
  // A user's callback might assign to an argument.
  leaves_arguments_alone_ = write_backs_.empty() && inputs_passed_on.empty() &&
                            std::ranges::none_of(graph.nodes(), is_opaque, &Graph::Node::op);
}

void CompiledCall::run(const CompileCache::Call& call, FlatArguments& arguments, Tensors& outputs) const {
  // Copies cost two atomic operations each, on counts that all threads serving one model would fight over.
  if (!leaves_arguments_alone_) arguments.hold();
  const TreeRef result = make_result(call);
  outputs.resize(outputs_.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const std::optional<int> replaced = outputs_[index].replaces;
    if (replaced && can_overwrite(arguments.tensors[*replaced]))
      outputs[index] = arguments.tensors[*replaced];
  }
  program_->run(arguments.homes, outputs);
  deliver(result, arguments, outputs);
}

void CompiledCall::deliver(TreeRef result, const FlatArguments& arguments, const Tensors& outputs) const {
  const auto fetch = [&](const Source& source) {
    return Access::with_weakness((source.is_input ? arguments.tensors : outputs)[source.index],
                                 source.is_weak);
  };
  for (const auto& [input, source] : write_backs_) Access::replace(*arguments.homes[input], fetch(source));
  auto source = results_.begin();
  detail::for_each_leaf(result, [&](Tensor& tensor, const Leaf& /*leaf*/) { tensor = fetch(*source++); });
}

void CompiledCall::reserve_results() const {
  Tensors spares;
  for (const Source& source : results_) {
    if (!source.is_input)
      spares.insert(spares.end(),
                    {program_->allocate_output(source.index), program_->allocate_output(source.index)});
  }
}

}  // namespace wengert
