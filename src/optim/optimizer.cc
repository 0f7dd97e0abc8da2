#include "wengert/optim/optimizer.h"

#include <algorithm>

#include "base/fail.h"
#include "optim/rules.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"

namespace wengert::optim::detail {
namespace {

void check_patterns(const nn::Selection& selection, const NamedTensors& parameters) {
  std::vector<std::string> names;
  for (const auto& [name, parameter] : parameters) names.push_back(name);
  if (const auto patterns = selection.unmatched(names); !patterns.empty() && !names.empty())
    fail(ErrorKind::value, R"(no trained parameter matches "{}". Their names are like "{}".)", patterns[0],
         names[0]);
}

}  // namespace

Settings::Settings(const NamedTensors& parameters, double weight_decay, const std::vector<Group>& groups,
                   const nn::Selection& only)
    : usual{.weight_decay = not_negative("weight_decay", weight_decay)} {
  check_patterns(only, parameters);
  for (const auto& [name, parameter] : parameters) {
    if (!only.contains(name, parameter.shape())) exceptions[name].is_trained = false;
  }
  if (!parameters.empty() && exceptions.size() == parameters.size())
    fail(ErrorKind::value, "there is nothing to train: `only` selects no parameter.");

  for (const Group& group : groups) {
    check_patterns(group.parameters, parameters);
    const Tuning tuning{not_negative("lr_scale", group.lr_scale),
                        not_negative("weight_decay", group.weight_decay.value_or(weight_decay))};
    for (const auto& [name, parameter] : parameters) {
      if (group.parameters.contains(name, parameter.shape())) exceptions.try_emplace(name, tuning);
    }
  }
}

const Settings::Tuning& Settings::tuning_of(const std::string& name) const {
  const auto found = exceptions.find(name);
  return found == exceptions.end() ? usual : found->second;
}

bool Settings::trains(const std::string& name) const { return tuning_of(name).is_trained; }

void Settings::descend(const std::string& name, Tensor& parameter, const Tensor& gradient, const Tensor& lr,
                       Decay decay, Descent descent) const {
  const Tuning& tuning = tuning_of(name);
  const Tensor rate = tuning.lr_scale == 1 ? lr : tuning.lr_scale * lr;
  Tensor value = cast(parameter, working_type(parameter)), slope = cast(gradient, value.dtype());
  if (tuning.weight_decay != 0 && decay == Decay::coupled) slope = slope + tuning.weight_decay * value;
  if (tuning.weight_decay != 0 && decay == Decay::decoupled)
    value = scaled(1 - rate * tuning.weight_decay, value);
  parameter = cast(value - descent(slope, rate), parameter.dtype());
}

void check_gradients(const NamedTensors& parameters, const NamedTensors& gradients) {
  for (const auto& [name, parameter] : parameters) {
    const auto found = gradients.find(name);
    if (found == gradients.end()) fail(ErrorKind::value, "there is no gradient for \"{}\".", name);
    const Spec& gradient = found->second.spec();
    if (gradient.shape != parameter.shape() || gradient.dtype != parameter.dtype()) {
      fail(gradient.shape != parameter.shape() ? ErrorKind::shape : ErrorKind::type,
           "\"{}\" is {}, but its gradient is {}.", name, parameter.spec(), gradient);
    }
  }
  for (const auto& [name, gradient] : gradients) {
    if (!parameters.contains(name))
      fail(ErrorKind::value, "there is no parameter for the gradient \"{}\".", name);
  }
}

void check_history(const std::string& name, const Tensor& parameter,
                   const std::optional<std::vector<Tensor>>& history) {
  if (!history) {
    fail(ErrorKind::value,
         "the optimizer was made for a model that has no \"{}\", or had it frozen. Make a new optimizer.",
         name);
  }
  for (const Tensor& kept : *history) {
    if (kept.shape() == parameter.shape() && kept.device() == parameter.device() &&
        real_type(kept.dtype()) == real_type(working_type(parameter))) {
      continue;
    }
    fail(kept.device() == parameter.device() ? ErrorKind::shape : ErrorKind::device,
         "\"{}\" is {}, but the optimizer was made for {}.", name, parameter.spec(), kept.spec());
  }
}

// Laid out like the parameter, so that an update reads all its operands in order.
Tensor empty_history(const Tensor& parameter) { return cast(zeros_like(parameter), working_type(parameter)); }

Tensor first_step(const NamedTensors& parameters) {
  if (parameters.empty()) {
    fail(ErrorKind::value,
         "the model has nothing to train: no floating-point tensor that is not frozen or in a State.");
  }
  return zeros({}, i64, parameters.begin()->second.device());
}

Tensor next_step(const Tensor& step) { return step + 1; }

Tensor first_learning_rate(double lr, Device device) {
  return as_learning_rate(not_negative("lr", lr), device);
}

Tensor as_learning_rate(const Tensor& lr, Device device) {
  return real_scalar("the learning rate", lr, device);
}

}  // namespace wengert::optim::detail
