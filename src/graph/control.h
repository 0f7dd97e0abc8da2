#pragma once

// The primitives that hold graphs or a user's code.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/primitive.h"
#include "wengert/base/shape.h"

namespace wengert {

class OpGraph;
class Key;

namespace detail {
struct CustomRules;
}

/// The graphs inside a primitive, which never change. Two that were traced alike have equal keys, so an eager
/// loop is planned once.
class Bodies {
 public:
  Bodies() = default;
  explicit Bodies(std::vector<OpGraph> graphs);

  const std::vector<OpGraph>& graphs() const;
  const OpGraph& front() const;
  const Key& key() const;
  bool can_fail() const;

 private:
  struct Shared;
  std::shared_ptr<const Shared> shared_;
};

enum class Form : std::uint8_t { scan, while_loop, cond, checkpoint };

const char* name(Form form);
/// "12 operations"
std::string name(const Bodies& bodies);

namespace prim {

/// (carried..., sliced..., fixed...) -> (carried..., others...)
///
/// A body has an input for each operand and an output for each result, of which there is at least one. The
/// forms differ in how often it runs, so most rules serve them all.
///
/// - scan: `length` times, at least once. Each run takes the next entry of the sliced operands' first axis,
///   and hands its carried outputs to the next. The other outputs are stacked.
/// - while_loop: for as long as the first carried value, a boolean scalar, is true. All results are carried.
/// - cond: the first operand, a boolean scalar, picks the first body if false and the second if true.
/// - checkpoint: once, and again in the backward pass.
struct Control {
  Form form;
  int carried = 0, sliced = 0;
  std::int64_t length = 0;
  bool reversed = false;  ///< Starts from the last entry. Results are still stacked in their entries' order.
  Bodies bodies;
  WG_PRIMITIVE("control", form, carried, sliced, length, reversed, bodies)

  bool is_sliced(int operand) const { return operand >= carried && operand < carried + sliced; }
  bool is_stacked(int result) const { return form == Form::scan && result >= carried; }
};

/// (x) -> x, which the compiler takes for another value, so that it does not share work on the two.
struct Barrier {
  WG_PRIMITIVE("barrier")
};

/// (results..., arguments...) -> the `count` results, with the derivatives in the arguments that `rules`
/// give.
struct Attach {
  int count;
  std::shared_ptr<const detail::CustomRules> rules;  ///< No attribute, since they change no value.
  WG_PRIMITIVE("attach", count)
};

/// (operands...) -> what a user's function makes of them, all row-major on the host. It has no derivative.
struct Callback {
  struct Code {
    std::vector<Spec> results;
    /// Takes the addresses of the operands, then of the results.
    std::function<void(std::byte* const*)> run;
  };

  std::uint64_t identity;  ///< With the operands' specs, it determines the code.
  std::shared_ptr<const Code> code;
  WG_PRIMITIVE("callback", identity)
};

}  // namespace prim

std::vector<Spec> results(const prim::Control& control, std::span<const Spec> operands);
std::vector<Spec> results(const prim::Barrier& barrier, std::span<const Spec> operands);
std::vector<Spec> results(const prim::Attach& attach, std::span<const Spec> operands);
std::vector<Spec> results(const prim::Callback& callback, std::span<const Spec> operands);

}  // namespace wengert
