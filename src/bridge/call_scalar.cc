#include <unistd.h>

#include <algorithm>

#include "bridge/simulation.h"
#include "bridge/values.h"
#include "tensor/operands.h"
#include "transform/kinds.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/transform/custom.h"

namespace wengert {
namespace bridge {
namespace {

constinit thread_local Simulation* running = nullptr;

/// Calls a function when the scope ends.
template <class F>
class Finally {
 public:
  explicit Finally(F action) : action_(std::move(action)) {}
  ~Finally() { action_(); }
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;

 private:
  F action_;
};

bool is_followed(const Tensor& x) { return level_of(x) != nullptr; }

void check_argument(const Tensor& x) {
  if (x.device() != cpu)
    fail(ErrorKind::device, "scalar code runs on the CPU, and this is {}.\n  Move it with to(wg::cpu).",
         x.spec());
  if (is_complex(x.dtype()))
    fail(ErrorKind::type, "it takes real numbers, not {}.\n  Pass the real and imaginary parts.", x.spec());
  if (!is_readable(x)) {
    fail(ErrorKind::trace,
         "scalar code needs values, which are not known under compile, vmap or control flow.\n"
         "  There, use wg::map, or record the function and replay it with wg::Bulk.");
  }
}

Tensors reverse_rule(Simulation& simulation, std::span<const Tensor> sources, const Tensor& cotangent) {
  if (std::ranges::any_of(sources, is_followed)) {
    fail(ErrorKind::trace,
         "it has first derivatives only.\n"
         "  For higher ones use scalar::hessian with call_tensor inside, "
         "wg::map, or a recording in wg::Bulk.");
  }
  Tensors pulled(sources.size());
  if (!is_followed(cotangent)) {
    pulled = simulation.pull_back(cotangent.to_vector<double>());
  } else {
    // Forward mode and Jacobians need the rule as tensor operations, so each row takes a sweep.
    const Tensor weights = reshape(cotangent, {cotangent.size()});
    std::vector<double> unit(weights.size());
    for (std::int64_t row = 0; row < weights.size(); ++row) {
      unit[row] = 1;
      const Tensors slopes = simulation.pull_back(unit);
      unit[row] = 0;
      for (std::size_t k = 0; k < slopes.size(); ++k) {
        if (slopes[k].defined()) accumulate(pulled[k], chain(slopes[k], weights[row]));
      }
    }
  }
  for (std::size_t k = 0; k < pulled.size(); ++k) pulled[k] = or_zeros(pulled[k], sources[k].spec());
  return pulled;
}

}  // namespace

Simulation::Simulation(FunctionRef<detail::Vars(std::span<detail::Vars>)> function,
                       std::span<const Tensor> arguments)
    : sources_(arguments.begin(), arguments.end()) {
  std::vector<detail::Vars> inputs(arguments.size());
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const bool is_variable = is_followed(arguments[k]);
    if (is_variable) on_tape_.emplace_back(k, arguments[k].shape());
    for (const double element : arguments[k].to_vector<double>())
      inputs[k].push_back(is_variable ? tape_.variable(element) : element);
  }
  {
    const Finally restore([outer = std::exchange(running, this)] { running = outer; });
    const SiteScope scope;
    outputs_ = function(inputs);
  }
  for (const Var<double>& output : outputs_) scalar::Tape<double>::check(output.link);
  source_count_ = sources_.size();
  tape_.suspend();
}

std::vector<double> Simulation::results() const {
  return scalar::detail::each(outputs_, [](const Var<double>& output) { return output.primal; });
}

Tensors Simulation::pull_back(std::span<const double> cotangents) {
  if (sweepers_ > 0 && sweepers_process_ != getpid())
    fail(ErrorKind::value, "another thread was in this pullback of call_scalar when the process forked.");
  sweepers_process_ = getpid();
  ++sweepers_;
  const Finally leave([&] { --sweepers_; });
  const std::lock_guard lock(mutex_);
  tape_.resume();
  const Finally suspend([&] { tape_.suspend(); });
  cotangents_.assign(source_count_, {});
  const std::vector<double> gradient = tape_.pull_back(outputs_, cotangents);
  std::span<const double> rest = std::span(gradient).subspan(1);  // After the anchor's.
  for (const auto& [source, shape] : on_tape_) {
    cotangents_[source] = tensor(rest.first(element_count(shape)), shape);
    rest = rest.subspan(element_count(shape));
  }
  return std::move(cotangents_);
}

Simulation* Simulation::current() {
  return running != nullptr && scalar::Tape<double>::get() == &running->tape_ ? running : nullptr;
}

std::size_t Simulation::add_source(const Tensor& tensor) {
  const auto [entry, is_new] = positions_.try_emplace(&Access::data(tensor), sources_.size());
  if (is_new) sources_.push_back(tensor);
  return entry->second;
}

void Simulation::add_cotangent(std::size_t source, const Tensor& cotangent) {
  if (source < cotangents_.size()) accumulate(cotangents_[source], cotangent);
}

}  // namespace bridge

Tensor detail::call_scalar(FunctionRef<Vars(std::span<Vars>)> function,
                           std::initializer_list<Tensor> arguments, bool returns_one, Caller caller) {
  const CallScope scope("call_scalar", caller);
  std::ranges::for_each(arguments, bridge::check_argument);
  const auto simulation = std::make_shared<bridge::Simulation>(function, arguments);
  const std::vector<double> values = simulation->results();
  Tensor result = cast(returns_one ? tensor(values[0]) : tensor(values), bridge::real_type_of(arguments));
  const Tensors sources = simulation->take_sources();
  const auto rule = [simulation](CustomRules::List inputs, CustomRules::List /*results*/,
                                 CustomRules::List changes) {
    return bridge::reverse_rule(*simulation, inputs, changes[0]);
  };
  attach(result, sources, {.reverse = rule}, CallScope::current());
  return result;
}

}  // namespace wengert
