#pragma once

#include "wengert/nn/parameters.h"
#include "wengert/nn/selection.h"
#include "wengert/transform/compile.h"

namespace wengert::optim {

/// Settings for some of the parameters. A parameter belongs to the first group that selects it.
///
///     optim::AdamW adamw(net, {.lr = 1e-3, .groups = {{.parameters = "conv", .lr_scale = 0.1},
///                                                     {.parameters = "*.bias", .weight_decay = 0}}});
struct Group {
  nn::Selection parameters;
  double lr_scale = 1;                      ///< Multiplies the learning rate, so one schedule serves all.
  std::optional<double> weight_decay = {};  ///< By default the optimizer's.
};

/// How weight decay acts: through the gradient, or straight on the parameter, as in AdamW.
enum class Decay { coupled, decoupled };

namespace detail {

/// What a rule subtracts from a parameter.
using Descent = FunctionRef<Tensor(const Tensor& gradient, const Tensor& lr)>;

/// The part of an optimizer that is the same for every rule.
class Settings {
 public:
  Settings(const NamedTensors& parameters, double weight_decay, const std::vector<Group>& groups,
           const nn::Selection& only);

  bool trains(const std::string& name) const;
  /// Decays `parameter` and subtracts what `descent` gives.
  void descend(const std::string& name, Tensor& parameter, const Tensor& gradient, const Tensor& lr,
               Decay decay, Descent descent) const;

  WG_FIELDS(usual, exceptions)

 private:
  struct Tuning {
    double lr_scale = 1, weight_decay = 0;
    bool is_trained = true;
    WG_FIELDS(lr_scale, weight_decay, is_trained)
  };

  const Tuning& tuning_of(const std::string& name) const;

  Tuning usual;
  // Most parameters have no entry, which keeps the key of a compiled step short.
  std::map<std::string, Tuning> exceptions;
};

/// Something that the copies of a tree share, and that is no part of its value.
template <class T>
struct Cache {
  T value;
  void wg_walk(wengert::detail::Walker& /*walker*/) {}
};

void check_gradients(const NamedTensors& parameters, const NamedTensors& gradients);
/// Throws Error unless the optimizer has a `history` for the parameter, and it fits.
void check_history(const std::string& name, const Tensor& parameter,
                   const std::optional<std::vector<Tensor>>& history);
Tensor empty_history(const Tensor& parameter);
Tensor first_step(const NamedTensors& parameters);
Tensor next_step(const Tensor& step);
Tensor first_learning_rate(double lr, Device device);
Tensor as_learning_rate(const Tensor& lr, Device device);

}  // namespace detail

/// What every optimizer offers.
///
/// An optimizer is a tree: pass it to a compiled step by reference, save it, or move it to a device. Its
/// tensors keep their shapes and types for life, so a step is compiled once.
///
/// `Rule` is a tree that says how one parameter descends. `AdagradRule` is a short one to copy.
template <class Rule>
class Optimizer {
 public:
  /// Throws Error if an option is out of range, a pattern matches no parameter, or there is nothing to train.
  template <class Model>
  explicit Optimizer(const Model& model, const typename Rule::Options& options = {}, Caller caller = {})
      : Optimizer(CallScope(Rule::name, caller), nn::named_parameters(model), options) {}

  /// Takes one step, changing the trained tensors of `model`. If it throws, nothing has changed.
  ///
  /// Outside a compiled function it compiles itself, and so is one pass over each parameter there too.
  template <class Model>
  void update(Model& model, const Model& gradients, Caller caller = {}) {
    CallScope scope("update", caller);
    NamedTensors parameters = nn::named_parameters(model);
    // Names take memory, which may run out, so they are looked up before the history advances.
    std::vector<std::pair<Tensor*, const Tensor*>> assignments;
    tree::for_each(model, [&](Tensor& tensor, const Leaf& leaf) {
      if (tree::is_trained(tensor, leaf)) assignments.emplace_back(&tensor, &parameters.at(leaf.name()));
    });
    fused.value(rule, settings, *learning_rate, *step, *history, parameters, nn::named_parameters(gradients));
    for (const auto& [home, value] : assignments) *home = *value;
  }

  /// The learning rate, an f64 scalar.
  const Tensor& lr() const { return *learning_rate; }
  /// Takes a number or a scalar tensor, outside a compiled step or inside it. Nothing is recompiled.
  void set_lr(const Tensor& lr, Caller caller = {}) {
    CallScope scope("set_lr", caller);
    *learning_rate = detail::as_learning_rate(lr, step->device());
  }

  /// The number of updates so far, an i64 scalar.
  const Tensor& steps() const { return *step; }

  WG_FIELDS(rule, settings, step, learning_rate, history, fused)

 private:
  using Histories = std::map<std::string, typename Rule::History>;

  struct Advance {
    void operator()(const Rule& rule, const detail::Settings& settings, const Tensor& lr, Tensor& step,
                    Histories& histories, NamedTensors& parameters, const NamedTensors& gradients) const {
      detail::check_gradients(parameters, gradients);
      for (const auto& [name, parameter] : parameters) {
        if (!settings.trains(name)) continue;
        const auto found = histories.find(name);
        detail::check_history(
            name, parameter,
            found == histories.end() ? std::nullopt : std::optional(tree::leaves(found->second)));
      }
      step = detail::next_step(step);
      for (auto& [name, parameter] : parameters) {
        if (!settings.trains(name)) continue;
        auto& history = histories.at(name);
        settings.descend(name, parameter, gradients.at(name), lr, Rule::decay,
                         [&](const Tensor& gradient, const Tensor& rate) {
                           return rule.descent(history, gradient, rate, step);
                         });
      }
    }
  };

  Optimizer(const CallScope& /*scope*/, const NamedTensors& parameters, const typename Rule::Options& options)
      : rule(options),
        settings(parameters, options.weight_decay, options.groups, options.only),
        step{detail::first_step(parameters)},
        learning_rate{detail::first_learning_rate(options.lr, step->device())} {
    for (const auto& [name, parameter] : parameters) {
      if (settings.trains(name)) history->emplace(name, rule.start(detail::empty_history(parameter)));
    }
  }

  Rule rule;
  detail::Settings settings;
  State<Tensor> step, learning_rate;
  State<Histories> history;
  detail::Cache<Compiled<Advance>> fused{compile(Advance())};
};

}  // namespace wengert::optim
