// Each tensor that a fault has reached has a shadow: an i64 tensor that says, element by element, which fault
// is to blame. Shadows go through the same rearrangements as their tensors, and are otherwise combined by
// their maximum, which is the earliest fault. Finite tensors have none.

#include "tensor/faults.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "base/fail.h"
#include "base/key.h"
#include "graph/search.h"
#include "graph/view.h"
#include "tensor/eager.h"
#include "tensor/replay.h"
#include "wengert/tensor/finite_check.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/tensor/tree.h"

namespace wengert {
namespace {

// What a shadow holds. Faults count down from `first_fault`.
constexpr std::int64_t finite = 0, supplied = 1, first_fault = std::numeric_limits<std::int64_t>::max();

struct Fault {
  Site site;
  std::string message;
};

class Ledger {
 public:
  Tensor shadow_of(const Tensor& tensor) const {
    const auto entry = shadows_.find(key_of(tensor));
    return entry != shadows_.end() ? entry->second.shadow : where(isfinite(tensor), finite, supplied);
  }

  void set_shadow(const Tensor& tensor, const Tensor& shadow) { shadows_[key_of(tensor)] = {tensor, shadow}; }

  /// Returns what a shadow holds for a fault of the operation in progress.
  std::int64_t add_fault(std::string message) {
    faults_.push_back({CallScope::current(), std::move(message)});
    return first_fault - (std::ssize(faults_) - 1);
  }

  void throw_earliest(std::span<const Tensor> tensors) const {
    std::int64_t earliest = finite;
    for (const Tensor& tensor : tensors) {
      const auto entry = as_concrete(tensor) != nullptr ? shadows_.find(key_of(tensor)) : shadows_.end();
      if (entry != shadows_.end())
        earliest = std::max(earliest, amax(entry->second.shadow).item<std::int64_t>());
    }
    if (earliest <= supplied) return;
    const Fault& fault = faults_[first_fault - earliest];
    const SiteScope scope(fault.site);
    fail(ErrorKind::value, "{}", fault.message);
  }

  /// Keeps what is still in use, such as the values that a pullback has saved.
  void forget_unused() {
    std::erase_if(shadows_, [](const auto& entry) { return Access::data(entry.second.tensor).handles == 1; });
    if (shadows_.empty()) faults_.clear();
  }

 private:
  struct Entry {
    Tensor tensor;  // Held so that its memory is neither reused nor written to.
    Tensor shadow;
  };

  static Key key_of(const Tensor& tensor) {
    const Array& array = as_concrete(tensor)->array;
    Key key;
    key.add(array.data);
    key.add(array.layout, tensor.device());
    return key;
  }

  std::unordered_map<Key, Entry, Key::Hash> shadows_;
  std::vector<Fault> faults_;
};

thread_local Ledger ledger;
constinit thread_local bool is_holding = false;

bool only_moves_elements(const Op& op) {
  const auto* pointwise = std::get_if<prim::Pointwise>(&op);
  const auto* scatter = std::get_if<prim::Scatter>(&op);
  return is_rearrangement(op) || (scatter != nullptr && !scatter->adds) ||
         is_one_of<prim::Transfer, prim::Unslice, prim::Update, prim::Concat, prim::Gather>(op) ||
         (pointwise != nullptr && pointwise->function == Function::where);
}

Tensor moved_shadow(const Op& op, std::span<const Tensor> operands) {
  Tensors shadows;
  for (const Tensor& x : operands) shadows.push_back(is_inexact(x.dtype()) ? ledger.shadow_of(x) : x);
  return apply_one(op, shadows);
}

// The blame that the operands pass on. Where they mix, as in a matrix product, each element gets all of it.
Tensor inherited_shadow(const Op& op, std::span<const Tensor> operands) {
  Tensor inherited = finite;
  for (const Tensor& operand : operands) {
    if (!has_non_finite(operand)) continue;
    Tensor shadow = ledger.shadow_of(operand);
    if (const auto* reduce = std::get_if<prim::Reduce>(&op)) {
      shadow = apply_one(prim::Reduce{Reduction::max, reduce->axes}, {shadow});
    } else if (!is_one_of<prim::Pointwise, prim::Cast>(op)) {
      shadow = amax(shadow).item<std::int64_t>();
    }
    inherited = maximum(inherited, shadow);
  }
  return inherited;
}

// "NaN", "-inf", "(1, 0.5)"
std::string element_text(const Tensor& x, const Shape& shape, const Dims& index) {
  const std::vector<Index> indices(index.begin(), index.end());
  const auto value = broadcast_to(x, shape).at(indices).item<std::complex<double>>();
  const auto text = [](double part) { return std::isnan(part) ? "NaN" : fmt::format("{:g}", part); };
  return is_complex(x.dtype()) ? fmt::format("({}, {})", text(value.real()), text(value.imag()))
                               : text(value.real());
}

Dims first_index(const Tensor& mask) {
  const std::vector<bool> flags = mask.to_vector<bool>();
  std::int64_t position = std::find(flags.begin(), flags.end(), true) - flags.begin();
  Dims index = mask.shape();
  for (int axis = mask.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % mask.shape()[axis];
    position /= mask.shape()[axis];
  }
  return index;
}

std::string describe_fault(const Op& op, std::span<const Tensor> operands, const Tensor& result,
                           const Tensor& is_new) {
  const Dims index = first_index(is_new);
  std::string text = fmt::format("it made {} at {} of {}.", element_text(result, result.shape(), index),
                                 index, result.spec());
  if (const auto* pointwise = std::get_if<prim::Pointwise>(&op)) {
    std::vector<std::string> values;
    for (const Tensor& operand : operands) values.push_back(element_text(operand, result.shape(), index));
    return text + fmt::format("\n  That is {}({}).", name(pointwise->function), fmt::join(values, ", "));
  }
  return text + (std::ranges::any_of(operands, has_non_finite) ? "\n  It was given a NaN or an infinity."
                                                               : "\n  It was given only finite numbers.");
}

Tensor computed_shadow(const Op& op, std::span<const Tensor> operands, const Tensor& result) {
  const Tensor is_bad = !isfinite(result);
  Tensor shadow = where(is_bad, inherited_shadow(op, operands), finite);
  Tensor is_new = is_bad && shadow == finite;
  // Missing data may be stored as NaN and converted, but not computed with.
  if (!is_one_of<prim::Cast>(op)) is_new = is_new || (shadow == supplied && isnan(result));
  if (!any(is_new)) return shadow;
  return where(is_new, ledger.add_fault(describe_fault(op, operands, result, is_new)), shadow);
}

void note_shadows(const Op& op, std::span<const Tensor> operands, const Tensors& results) {
  const FiniteCheck off(false);
  for (const Tensor& result : results) {
    if (!has_non_finite(result)) continue;
    const Tensor shadow =
        only_moves_elements(op) ? moved_shadow(op, operands) : computed_shadow(op, operands, result);
    if (any(shadow > supplied)) ledger.set_shadow(result, shadow);
  }
}

}  // namespace

bool read_finite_switch() {
  const char* variable = std::getenv("WENGERT_CHECK_FINITE");
  const std::string_view setting = variable == nullptr ? "" : variable;
  if (!setting.empty() && setting != "0" && setting != "1")
    fail(ErrorKind::value, "WENGERT_CHECK_FINITE is \"{}\", but must be 0 or 1.", setting);
  finite_switch = setting == "1" ? FiniteSwitch::on : FiniteSwitch::off;
  return setting == "1";
}

bool are_faults_held() { return is_holding; }

bool has_non_finite(const Tensor& tensor) {
  const FiniteCheck off(false);
  return tensor.defined() && is_inexact(tensor.dtype()) && !all(isfinite(tensor)).item<bool>();
}

bool must_replay(std::span<const Tensor> results, bool with_other_ranks) {
  const bool has_fault = std::ranges::any_of(results, has_non_finite);
  if (!with_other_ranks) return has_fault;
  const Tensor own = std::int64_t{has_fault};
  return run_now(prim::Collective{Pattern::all_reduce, rank_count()}, {&own, 1}).item<std::int64_t>() > 0;
}

Tensors run_following_faults(const Op& op, std::span<const Tensor> operands) {
  Tensors results = run_all_now(op, operands);
  if (!must_replay(results, is_one_of<prim::Control>(op) && is_or_holds<prim::Collective>(op)))
    return results;
  const detail::HeldFaults faults;
  if (const auto* control = std::get_if<prim::Control>(&op)) {
    results = replay_steps(*control, operands);
  } else {
    note_shadows(op, operands, results);
  }
  faults.check({results});
  return results;
}

FiniteCheck::FiniteCheck(bool is_on) : was_on_(is_checking_finite()) {
  finite_switch = is_on ? FiniteSwitch::on : FiniteSwitch::off;
}

FiniteCheck::~FiniteCheck() { finite_switch = was_on_ ? FiniteSwitch::on : FiniteSwitch::off; }

detail::HeldFaults::HeldFaults() : is_outermost_(!std::exchange(is_holding, true)) {}

detail::HeldFaults::~HeldFaults() {
  if (!is_outermost_) return;
  is_holding = false;
  ledger.forget_unused();
}

void detail::HeldFaults::check(std::initializer_list<TreeRef> results) const {
  if (!is_outermost_ || !is_checking_finite() || tracing.level != nullptr) return;
  Tensors tensors;
  for (const TreeRef& result : results) std::ranges::copy(leaves(result), std::back_inserter(tensors));
  ledger.throw_earliest(tensors);
}

}  // namespace wengert
