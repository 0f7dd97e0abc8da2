#pragma once

#include "wengert/graphs/parts.h"
#include "wengert/io/checkpoint.h"

namespace wengert::graphs {

struct Structure;

/// A function as a value, with its parameters: to look into, edit, draw, train and save.
///
///     Graph graph = Graph::trace(net, {{"images", {"batch", 1, 28, 28}}});
///     graph.save("net.graph");
///     Tensor logits = Graph::load("net.graph")(images);
///
/// Every node has a name, and "name:1" is the second result of a node that has several. A Graph is a tree of
/// its parameters, state and constants under their names, so optimizers and transforms take it as they do a
/// model, and `nn::eval` and `nn::freeze` work on it. Copies are independent. Whatever throws Error leaves
/// the graph as it was.
class Graph {
 public:
  using Axis = graphs::Axis;
  using Input = graphs::Input;
  using Attribute = graphs::Attribute;
  using Attributes = graphs::Attributes;
  using Kind = NodeKind;
  using Names = std::vector<std::string>;

  // Tracing

  /// Records `function(model, inputs...)`. The tensors of `model` become nodes under their names, and those
  /// of the result the outputs. A model in training is recorded in evaluation too, so the graph has both
  /// modes.
  ///
  /// The function runs several times, on copies, and computes nothing. As in `compile`, it can see no other
  /// tensor unless that is marked `constant`. Throws Error if no one graph serves a variable axis.
  template <class F, Tree Model, std::size_t count>
  static Graph trace(F function, const Model& model, const Input (&inputs)[count], Caller caller = {}) {
    const auto run = [&](detail::TreeRef copy, const std::vector<Tensor>& tensors) {
      return call_with(function, copy.as<Model>(), tensors, std::make_index_sequence<count>());
    };
    return record(model, inputs, run, caller);
  }

  /// The same for `model(inputs...)`, where `model` is a tree with a call operator, or any other function.
  template <class F, std::size_t count>
  static Graph trace(F model, const Input (&inputs)[count], Caller caller = {}) {
    if constexpr (Tree<F>) {
      return trace([](F& copy, const auto&... each) { return copy(each...); }, model, inputs, caller);
    } else {
      const auto call = [&](std::tuple<> /*nothing*/, const auto&... each) { return model(each...); };
      return trace(call, std::tuple(), inputs, caller);
    }
  }

  /// For a number of inputs that is known only at run time: records `function(model, vector_of_inputs)`.
  template <class F, Tree Model, std::same_as<std::vector<Input>> Inputs>
  static Graph trace(F function, const Model& model, const Inputs& inputs, Caller caller = {}) {
    const auto run = [&](detail::TreeRef copy, const std::vector<Tensor>& tensors) {
      return detail::AnyTree::holding(function(copy.as<Model>(), tensors));
    };
    return record(model, inputs, run, caller);
  }

  // Building. Each returns the name of the new node, and makes one up in place of an empty one.

  /// An argument of the graph. A call takes them in the order of their making.
  std::string input(const Input& input, Caller caller = {});
  /// A tensor that optimizers train.
  std::string parameter(const std::string& name, const Tensor& value, Caller caller = {});
  /// A tensor that calls may change, such as a running mean.
  std::string state(const std::string& name, const Tensor& value, Caller caller = {});
  /// A tensor that only `set` changes.
  std::string constant(const std::string& name, const Tensor& value, Caller caller = {});

  /// Applies a registered operation, or one of the library's, which docs/graphs.md lists. Throws Error at
  /// once if the operands or attributes do not fit it.
  ///
  ///     graph.add("conv", "conv2d", {"images", "conv.weight"}, {{"stride", 2}, {"padding", {1, 0}}});
  std::string add(const std::string& name, const std::string& operation, const Names& operands,
                  const Attributes& attributes = {}, Caller caller = {});

  /// Chooses what a call returns.
  void set_outputs(const Names& names, Caller caller = {});

  // Editing. What follows an edited node is checked again, and a traced node's operands must keep their
  // shapes, since its numbers may stem from them.

  /// Gives a parameter, state or constant another value, which may have another shape or type.
  void set(const std::string& name, const Tensor& value, Caller caller = {});
  /// Several at once, for shapes that fit only together.
  void set_all(const NamedTensors& values, Caller caller = {});
  /// Makes a node another operation, on any nodes that do not depend on it. Its users stay.
  void replace(const std::string& name, const std::string& operation, const Names& operands,
               const Attributes& attributes = {}, Caller caller = {});
  void rename(const std::string& name, const std::string& new_name, Caller caller = {});
  /// Throws Error if the node is an output, or another uses it.
  void remove(const std::string& name, Caller caller = {});
  /// Removes every node that the outputs do not need, inputs and parameters included.
  void prune();

  // Calling

  /// The only output. The arguments are the inputs in order, as tensors or trees of them such as a batch, or
  /// one NamedTensors. As with a layer, a call that advances state must not be const.
  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) {
    require_one_output();
    return run(flattened(arguments...))[0];
  }
  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    require_one_output();
    return run(flattened(arguments...))[0];
  }

  /// All the outputs.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, Caller caller = {});
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, Caller caller = {}) const;

  // Looking. These need only the inputs that the nodes depend on, and change no state.

  /// The value of any node, or of several.
  Tensor value(const std::string& name, const NamedTensors& inputs = {}, Caller caller = {}) const;
  NamedTensors values(const Names& names, const NamedTensors& inputs = {}, Caller caller = {}) const;
  /// The gradient of `loss`, a real scalar, with respect to the value of each of `names`.
  NamedTensors gradients(const std::string& loss, const Names& names, const NamedTensors& inputs = {},
                         Caller caller = {}) const;

  bool contains(const std::string& name) const;
  NodeInfo node(const std::string& name, Caller caller = {}) const;
  /// Every node, each after its operands.
  Names names() const;
  Names inputs() const;
  Names outputs() const;
  /// The variable axes, with the lengths that the graph takes in its present mode.
  std::vector<Axis> axes() const;
  /// A drawing in Graphviz's language.
  std::string to_dot() const;

  // Files

  /// Writes the whole graph, and the tensors of `state`, such as an optimizer, atomically. Throws Error for
  /// what `load` could not restore: a hook, or an operation that is not registered.
  template <Tree T = std::tuple<>>
  void save(const std::string& path, const T& state = {}, Caller caller = {}) const {
    const CallScope scope("save", caller);
    write(path, nn::named_tensors(state));
  }

  /// Checks each node as `add` does, and runs no code from the file. The tensors are on the CPU.
  static Graph load(const std::string& path, Caller caller = {});

  /// Reads what was saved beside a graph, as `wg::load` does.
  template <Tree T>
  static void load_state(const std::string& path, T& state, Caller caller = {}) {
    wengert::load(path, state, {.skip = std::string(tensor_prefix) + "*"}, caller);
  }

  /// In a file, the names of the graph's own tensors start so.
  static constexpr std::string_view tensor_prefix = "graph/";

  void wg_walk(detail::Walker& walker);

 private:
  friend struct GraphAccess;
  using Traced = FunctionRef<detail::AnyTree(detail::TreeRef, const std::vector<Tensor>&)>;

  static Graph record(detail::TreeRef model, std::span<const Input> inputs, Traced function, Caller caller);

  template <class F, class Model, std::size_t... i>
  static detail::AnyTree call_with(F& function, Model& model, const std::vector<Tensor>& tensors,
                                   std::index_sequence<i...> /*positions*/) {
    return detail::AnyTree::holding(function(model, tensors[i]...));
  }

  template <class... Arguments>
  std::vector<Tensor> flattened(const Arguments&... arguments) const {
    std::vector<Tensor> tensors;
    [[maybe_unused]] const auto collect = [&]<class T>(const T& argument) {
      if constexpr (std::is_convertible_v<T, Tensor>) {
        tensors.emplace_back(argument);
      } else if constexpr (std::is_same_v<T, NamedTensors>) {
        static_assert(std::is_same_v<std::tuple<Arguments...>, std::tuple<T>>, "Name all inputs, or none.");
        tensors = in_order(argument);
      } else {
        for (Tensor& tensor : tree::leaves(argument)) tensors.push_back(std::move(tensor));
      }
    };
    (collect(arguments), ...);
    return tensors;
  }

  /// With a tensor that holds nothing for each input that is not among them.
  std::vector<Tensor> in_order(const NamedTensors& inputs) const;
  void require_one_output() const;
  std::string hold(const std::string& name, Kind kind, const Tensor& value);
  void write(const std::string& path, const NamedTensors& state) const;

  std::shared_ptr<Structure> structure_;  ///< Shared by copies until one is edited. Null for no nodes.
  std::vector<State<Tensor>> tensors_;    ///< Of the parameters, state and constants.
  nn::Mode mode_ = nn::Mode::training;
};

}  // namespace wengert::graphs
