// The stored form of each primitive. One `fields` serves to write and to read it, and names all of its
// members in a structured binding, so a new primitive or attribute does not compile until it has a form here.
//
// A name without "core." is that of a public function which applies just that primitive to the operands that
// it was traced with, and which then does the reading.

#include <bit>

#include "graphs/definitions.h"

#include "tensor/trace.h"
#include "wengert/scalar/functions.h"

namespace wengert::graphs {
namespace {

// A switch has every value of an enum, or the compiler warns.

const char* stored_word(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return "sum";
    case Reduction::prod: return "prod";
    case Reduction::max: return "max";
    case Reduction::min: return "min";
  }
  return nullptr;
}

const char* stored_word(prim::CheckIndex::Meaning meaning) {
  switch (meaning) {
    case prim::CheckIndex::Meaning::position: return "position";
    case prim::CheckIndex::Meaning::label: return "label";
    case prim::CheckIndex::Meaning::start: return "start";
    case prim::CheckIndex::Meaning::misfit: return "misfit";
  }
  return nullptr;
}

const char* stored_word(prim::Conv::Role role) {
  switch (role) {
    case prim::Conv::Role::input: return "input";
    case prim::Conv::Role::weight: return "weight";
    case prim::Conv::Role::output: return "output";
  }
  return nullptr;
}

const char* stored_word(prim::Solve::Part part) {
  switch (part) {
    case prim::Solve::Part::whole: return "whole";
    case prim::Solve::Part::lower: return "lower";
    case prim::Solve::Part::upper: return "upper";
  }
  return nullptr;
}

const char* stored_word(Form form) {
  switch (form) {
    case Form::scan: return "scan";
    case Form::while_loop: return "while_loop";
    case Form::cond: return "cond";
    case Form::checkpoint: return "checkpoint";
  }
  return nullptr;
}

/// Reads each field from a Call if it has one, and else writes it to `attributes`.
class Fields {
 public:
  explicit Fields(Device home) : home_(home) {}
  explicit Fields(Call& call) : call_(&call), home_(call.setting.device) {}

  void operator()(const char* key, std::int64_t& value) {
    call_ ? void(value = call_->integer(key)) : put(key, value);
  }
  void operator()(const char* key, int& value) { call_ ? void(value = call_->small(key)) : put(key, value); }
  void operator()(const char* key, bool& value) { call_ ? void(value = call_->flag(key)) : put(key, value); }
  void operator()(const char* key, DType& value) {
    call_ ? void(value = call_->dtype(key)) : put(key, value);
  }
  void operator()(const char* key, Dims& value) {
    call_ ? void(value = call_->dims(key)) : put(key, Attribute::List(value.begin(), value.end()));
  }
  void operator()(const char* key, Size2d& value) {
    call_ ? void(value = call_->size(key)) : put(key, {value.height, value.width});
  }
  void operator()(const char* key, Device& value) {
    call_ ? void(value = call_->word<Device>(key, {{"home", home_}, {"cpu", cpu}, {"cuda", cuda}}))
          : put(key, value == home_ ? "home"
                     : value == cpu ? "cpu"
                                    : "cuda");
  }

  template <class Enum>
  requires requires(Enum value) { stored_word(value); }
  void operator()(const char* key, Enum& value) {
    if (call_ == nullptr) return put(key, stored_word(value));
    for (std::uint8_t index = 0; const char* word = stored_word(value = static_cast<Enum>(index)); ++index) {
      if (word == call_->text(key)) return;
    }
    fail(ErrorKind::value, R"(the attribute "{}" cannot be "{}".)", key, call_->text(key));
  }

  void operator()(Window& window) {
    auto& [size, stride, padding, dilation, image] = window;
    (*this)("size", size), (*this)("stride", stride), (*this)("padding", padding),
        (*this)("dilation", dilation);
    (*this)("image", image);
  }

  Attributes attributes;

 private:
  void put(const char* key, Attribute value) { attributes.emplace(key, std::move(value)); }

  Call* call_ = nullptr;
  Device home_;
};

// Binds the members, and hands each over under the name that it has here, whatever it is called in its
// struct.
#define WG_FIELD(member) (f(#member, member))
#define WG_FORM(Primitive, text, ...)                  \
  const char* fields(prim::Primitive& op, Fields& f) { \
    auto& [__VA_ARGS__] = op;                          \
    WG_RESCAN(WG_EACH(WG_FIELD, __VA_ARGS__));         \
    return text;                                       \
  }
#define WG_BARE_FORM(Primitive, text)                                     \
  const char* fields(prim::Primitive& /*op*/, Fields& /*f*/) {            \
    static_assert(std::is_empty_v<prim::Primitive>, "Store its fields."); \
    return text;                                                          \
  }
#define WG_WINDOW_FORM(Primitive, text)                \
  const char* fields(prim::Primitive& op, Fields& f) { \
    auto& [window] = op;                               \
    f(window);                                         \
    return text;                                       \
  }

WG_FORM(Cast, "cast", dtype)
WG_BARE_FORM(StopGradient, "stop_gradient")
WG_FORM(Reshape, "reshape", shape)
WG_FORM(Transpose, "transpose", order)
WG_FORM(Broadcast, "broadcast_to", shape)
WG_FORM(Concat, "concat", axis)
WG_BARE_FORM(Matmul, "matmul")
WG_FORM(Iota, "core.iota", length, device)
WG_FORM(Transfer, "core.transfer", device)
WG_FORM(Slice, "core.slice", axis, start, step, length)
WG_FORM(Unslice, "core.unslice", axis, start, step, length)
WG_FORM(CheckIndex, "core.check_index", length, meaning)
WG_FORM(Gather, "core.gather", axis)
WG_FORM(ScatterAdd, "core.scatter_add", axis, length)
WG_FORM(Scatter, "core.scatter", axis, adds)
WG_WINDOW_FORM(MaxPool, "core.max_pool")
WG_WINDOW_FORM(WindowGather, "core.window_gather")
WG_WINDOW_FORM(WindowScatter, "core.window_scatter")
WG_BARE_FORM(SoftmaxCrossEntropy, "core.softmax_cross_entropy")
WG_FORM(Cumulative, "core.cumulative", reduction, axis)
WG_FORM(Recurrence, "core.recurrence", axis)
WG_FORM(Argsort, "core.argsort", descending, count)
WG_FORM(Solve, "core.solve", part, unit_diagonal)
WG_BARE_FORM(Cholesky, "core.cholesky")
WG_FORM(Determinant, "core.determinant", logarithm)
WG_BARE_FORM(Cofactors, "core.cofactors")
WG_BARE_FORM(Eigh, "core.eigh")
WG_BARE_FORM(Svd, "core.svd")
WG_BARE_FORM(Barrier, "core.barrier")

const char* fields(prim::Pointwise& op, Fields& /*f*/) {
  auto& [function] = op;
  return name(function);
}

const char* fields(prim::Reduce& op, Fields& f) {
  auto& [reduction, mask] = op;
  Dims axes;
  for (; mask != 0; mask &= mask - 1) axes.push_back(std::countr_zero(mask));
  WG_FIELD(reduction), WG_FIELD(axes);
  for (const std::int64_t axis : axes) {
    if (axis < 0 || axis >= max_rank) fail(ErrorKind::shape, "there is no axis {} to reduce.", axis);
    mask |= 1U << axis;
  }
  return "core.reduce";
}

const char* fields(prim::Update& op, Fields& f) {
  auto& [slices] = op;
  Dims axes, starts, steps, lengths;
  for (const auto& [axis, start, step, length] : slices)
    axes.push_back(axis), starts.push_back(start), steps.push_back(step), lengths.push_back(length);
  WG_FIELD(axes), WG_FIELD(starts), WG_FIELD(steps), WG_FIELD(lengths);
  if (starts.size() != axes.size() || steps.size() != axes.size() || lengths.size() != axes.size())
    fail(ErrorKind::value, "each of the axes needs a start, a step and a length.");
  slices.clear();
  for (int index = 0; index < axes.size(); ++index) {
    const auto axis = static_cast<int>(std::clamp<std::int64_t>(axes[index], -1, max_rank));
    slices.push_back({axis, starts[index], steps[index], lengths[index]});
  }
  return "core.update";
}

const char* fields(prim::Conv& op, Fields& f) {
  auto& [result, window, groups] = op;
  WG_FIELD(result), f(window), WG_FIELD(groups);
  return "core.conv";
}

// The bodies and rules of these two are the bodies of their nodes.

const char* fields(prim::Control& op, Fields& f) {
  auto& [form, carried, sliced, length, reversed, bodies] = op;
  WG_FIELD(form), WG_FIELD(carried), WG_FIELD(sliced), WG_FIELD(length), WG_FIELD(reversed);
  return control_operation;
}

const char* fields(prim::Attach& op, Fields& f) {
  auto& [count, rules] = op;
  WG_FIELD(count);
  return custom_rule_operation;
}

// Its node has the name of the Operation.
const char* fields(prim::Callback& op, Fields& /*f*/) {
  [[maybe_unused]] auto& [identity, code] = op;
  return "callback";
}

// Never stored, since it holds for one number of ranks.
const char* fields(prim::Collective& op, Fields& /*f*/) {
  [[maybe_unused]] auto& [pattern, ranks, root, contents, stage] = op;
  return "collective";
}

// A length that the integers in `value` are known to be indices for.
std::optional<std::int64_t> known_bound(const OpGraph& graph, OpGraph::Id value, int depth = 8) {
  const OpGraph::Node* node = graph.producer(value);
  if (node == nullptr || depth == 0) return std::nullopt;
  const auto bound_of = [&](int operand) { return known_bound(graph, node->operands[operand], depth - 1); };
  if (const auto* check = std::get_if<prim::CheckIndex>(&node->op)) return check->length;
  if (const auto* iota = std::get_if<prim::Iota>(&node->op)) return iota->length;
  if (is_one_of<prim::Argsort>(node->op)) return graph.spec(node->operands[0]).shape.back();
  if (is_one_of<prim::Reshape, prim::Transpose, prim::Broadcast, prim::Slice>(node->op)) return bound_of(0);
  if (const auto* sum = std::get_if<prim::Pointwise>(&node->op);
      sum != nullptr && sum->function == Function::add) {
    const auto a = bound_of(0), b = bound_of(1);
    if (std::int64_t total = 0; a && b && !__builtin_add_overflow(*a, *b - 1, &total)) return total;
  }
  return std::nullopt;
}

// Kernels trust their indices, which are the last operand.
void guard_indices(const Op& op, Tensors& operands) {
  std::int64_t length = 0;
  if (const auto* gather = std::get_if<prim::Gather>(&op)) {
    length = operands[0].size(gather->axis);
  } else if (const auto* scatter = std::get_if<prim::Scatter>(&op)) {
    length = operands[0].size(scatter->axis);
  } else if (const auto* sums = std::get_if<prim::ScatterAdd>(&op)) {
    length = sums->length;
  } else if (is_one_of<prim::SoftmaxCrossEntropy>(op)) {
    length = operands[0].size(1);
  } else {
    return;
  }
  auto& trace = static_cast<Trace&>(*tracing.level);
  const std::optional<std::int64_t> bound = known_bound(trace.graph, trace.value(operands.back()));
  if (!bound || *bound > length)
    operands.back() =
        apply_one(prim::CheckIndex{length, prim::CheckIndex::Meaning::position}, {operands.back()});
}

Tensors apply_primitive(Op op, Call& call) {
  Fields reader(call);
  std::visit([&](auto& primitive) { fields(primitive, reader); }, op);
  Tensors operands = call.operands();
  const std::vector<Spec> specs = specs_of(operands);
  check_operands(op, specs);
  if (call.setting.guards_indices) guard_indices(op, operands);
  return apply_all(canonical(std::move(op), specs), operands);
}

template <class... Primitives>
std::vector<Op> one_of_each(const std::variant<Primitives...>* /*op*/) {
  return {Primitives{}...};
}

}  // namespace

Stored stored_form(Op op, Device home) {
  Fields writer(home);
  const char* const name = std::visit([&](auto& primitive) { return fields(primitive, writer); }, op);
  return {name, std::move(writer.attributes)};
}

prim::Control read_control(Call& call) {
  prim::Control op{};
  Fields reader(call);
  fields(op, reader);
  return op;
}

void define_primitives(Definitions& definitions) {
  for (Op& op : one_of_each(static_cast<const Op*>(nullptr))) {
    Fields writer(cpu);
    const char* const name = std::visit([&](auto& primitive) { return fields(primitive, writer); }, op);
    if (std::string_view(name).starts_with("core.") && !is_opaque(op))
      define(definitions, name, [op](Call& call) { return apply_primitive(op, call); });
  }
}

}  // namespace wengert::graphs
