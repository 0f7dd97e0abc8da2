// The public functions that a node can name. Each makes its own checks.

#include "graph/function_traits.h"
#include "graphs/definitions.h"
#include "tensor/operands.h"
#include "wengert/core.h"
#include "wengert/nn/attention.h"
#include "wengert/nn/dropout.h"
#include "wengert/nn/norms.h"

namespace wengert::graphs {
namespace {

// The search for an order of products takes cubic time.
constexpr std::size_t most_einsum_operands = 32;

Axes axes(Call& c) { return c.has("axes") ? Axes(c.dims("axes")) : Axes(); }
KeepDims keep(Call& c) { return c.flag("keep_dims", false) ? KeepDims::yes : KeepDims::no; }
SortOrder order(Call& c) { return c.flag("descending", false) ? descending : SortOrder::ascending; }
std::optional<int> any_axis(Call& c) { return c.has("axis") ? std::optional(c.small("axis")) : std::nullopt; }
PoolOptions pool(Call& c) { return {c.size("stride", 0), c.size("padding", 0)}; }
Pool1dOptions pool1d(Call& c) { return {c.integer("stride", 0), c.integer("padding", 0)}; }

LossReduction reduction(Call& c) {
  using Is = LossReduction;
  return c.word<Is>("reduction", {{"mean", Is::mean}, {"sum", Is::sum}, {"none", Is::none}}, Is::mean);
}

// The third operand, if any, is added along `axis`.
Tensor biased(Call& c, const Tensor& y, int axis) {
  const Tensor bias = c.optional(2);
  if (!bias.defined()) return y;
  if (bias.shape() != Shape{y.size(axis)})
    fail(ErrorKind::shape, "the bias must be [{}], not {}.", y.size(axis), bias.spec());
  return y + (axis < 0 ? bias : along_axis(bias, axis, y.rank()));
}

Tensor linear(Call& c) {
  if (c[1].rank() != 2) fail(ErrorKind::shape, "the weight must be [out, in], not {}.", c[1].spec());
  return biased(c, matmul(c[0], transpose(c[1])), -1);
}

Tensor padded(Call& c) {
  const std::vector<std::int64_t> sides = c.integers("widths");
  if (sides.size() % 2 != 0) fail(ErrorKind::value, "the widths must come in pairs, before and after.");
  std::vector<PadWidth> widths;
  for (std::size_t index = 0; index < sides.size(); index += 2)
    widths.emplace_back(sides[index], sides[index + 1]);
  const Words<PadMode> modes{
      {"constant", PadMode::constant}, {"edge", PadMode::edge}, {"reflect", PadMode::reflect}};
  return pad(c[0], widths, {c.word("mode", modes, PadMode::constant), c.real("value", 0)});
}

Tensor sliced(Call& c) {
  const int axis = c.small("axis", 0);
  c[0].size(axis);  // Throws if there is none.
  const auto end = [&](const char* key) { return c.has(key) ? std::optional(c.integer(key)) : std::nullopt; };
  std::vector<Index> indices(axis < 0 ? axis + c[0].rank() : axis, slice());
  indices.emplace_back(slice(end("start"), end("stop"), c.integer("step", 1)));
  return c[0].at(indices);
}

Tensor contracted(Call& c) {
  if (c.operands().size() > most_einsum_operands)
    fail(ErrorKind::value, "a node takes at most {} operands of an einsum.", most_einsum_operands);
  return einsum(c.text("subscripts"), c.operands());
}

Tensor entropy(Call& c) {
  CrossEntropyOptions options{c.optional(2), {}, c.real("label_smoothing", 0), reduction(c)};
  if (c.has("ignore_index")) options.ignore_index = c.integer("ignore_index");
  return cross_entropy(c[0], c[1], options);
}

Tensor attention(Call& c) {
  nn::AttentionOptions options{c.optional(3), c.flag("is_causal", false)};
  if (c.has("scale")) options.scale = c.real("scale");
  return nn::scaled_dot_product_attention(c[0], c[1], c[2], options);
}

// Puts an operand, if there is one, in place of a tensor that a layer was made with.
void replace_tensor(Tensor& own, const Tensor& operand) {
  if (!operand.defined()) return;
  if (operand.shape() != own.shape())
    fail(ErrorKind::shape, "expected a tensor of shape {}, not {}.", own.shape(), operand.spec());
  own = operand;
}

template <class Norm>
Tensor normalised(Call& c, Norm layer) {
  replace_tensor(layer.weight, c[1]);
  if constexpr (requires { layer.bias; }) replace_tensor(layer.bias, c.optional(2));
  return layer(c[0]);
}

Tensor batch_norm(Call& c) {
  nn::BatchNorm layer(c[1].size(), {.eps = c.real("eps", 1e-5), .momentum = c.real("momentum", 0.1)});
  layer.mode = c.setting.mode;
  replace_tensor(layer.weight, c[1]);
  replace_tensor(layer.bias, c[2]);
  replace_tensor(*layer.running_mean, c.state(3));
  replace_tensor(*layer.running_var, c.state(4));
  Tensor y = layer(c[0]);
  if (layer.mode == Mode::training) {
    c.assign(3, *layer.running_mean);
    c.assign(4, *layer.running_var);
  }
  return y;
}

Tensor dropout(Call& c) {
  const Tensor& generator = c.state(1);
  if (generator.dtype() != i64 || generator.shape() != Shape{2})
    fail(ErrorKind::type, "the generator must be i64[2], a seed and a counter, not {}.", generator.spec());
  const double p = c.real("p");
  if (!(p >= 0 && p <= 1)) fail(ErrorKind::value, "p is {}, but must be from 0 to 1.", p);
  if (c.setting.mode == Mode::evaluation) return c[0];
  Rng rng = tree::with_leaves(Rng(0), Tensors{generator[0], generator[1]});
  Tensor y = nn::dropout(c[0], p, rng);
  c.assign(1, stack(tree::leaves(rng)));
  return y;
}

Tensor pointwise_node(Function function, Call& c) {
  Tensors operands;
  while (std::ssize(operands) < traits_of(function).arity) operands.push_back(c[operands.size()]);
  return apply_pointwise(function, operands);
}

struct Row {
  const char* name;
  Tensor (*apply)(Call&);
};

#define WG_AS(name, ...)                                  \
  {                                                       \
#name, [](Call & c) -> Tensor { return __VA_ARGS__; } \
  }
#define WG_CALL(name, ...) WG_AS(name, name(__VA_ARGS__))
#define WG_REDUCTION(name, ...) WG_CALL(name, c[0], axes(c), keep(c) __VA_OPT__(, ) __VA_ARGS__)

// clang-format off
constexpr Row rows[] = {
    WG_CALL(cast, c[0], c.dtype("dtype")),
    WG_CALL(stop_gradient, c[0]),
    WG_CALL(leaky_relu, c[0], c.real("slope", 0.01)),
    WG_CALL(elu, c[0], c.real("alpha", 1)),

    WG_CALL(arange, c.integer("count"), c.dtype("dtype", i64), c.setting.device),
    WG_CALL(full, c.dims("shape"), c.real("value"), c.dtype("dtype", f32), c.setting.device),
    WG_CALL(eye, c.integer("size"), c.dtype("dtype", f32), c.setting.device),
    WG_CALL(zeros_like, c[0]),
    WG_CALL(ones_like, c[0]),
    WG_CALL(one_hot, c[0], c.integer("classes"), c.dtype("dtype", f32)),

    WG_REDUCTION(sum), WG_REDUCTION(prod), WG_REDUCTION(mean), WG_REDUCTION(amax), WG_REDUCTION(amin),
    WG_REDUCTION(any), WG_REDUCTION(all), WG_REDUCTION(logsumexp),
    WG_REDUCTION(var, c.small("correction", 0)),
    WG_REDUCTION(stddev, c.small("correction", 0)),
    WG_REDUCTION(norm, c.real("p", 2)),
    WG_CALL(argmax, c[0], any_axis(c), keep(c)),
    WG_CALL(argmin, c[0], any_axis(c), keep(c)),
    WG_CALL(softmax, c[0], c.small("axis", -1)),
    WG_CALL(log_softmax, c[0], c.small("axis", -1)),
    WG_CALL(cumsum, c[0], c.small("axis", -1)),
    WG_CALL(cumprod, c[0], c.small("axis", -1)),
    WG_CALL(sort, c[0], c.small("axis", -1), order(c)),
    WG_CALL(argsort, c[0], c.small("axis", -1), order(c)),

    WG_CALL(reshape, c[0], c.dims("shape")),
    WG_CALL(flatten, c[0], c.small("first", 0), c.small("last", -1)),
    WG_CALL(squeeze, c[0], c.small("axis")),
    WG_CALL(unsqueeze, c[0], c.small("axis")),
    WG_AS(transpose, c.has("order") ? transpose(c[0], c.dims("order")) : transpose(c[0])),
    WG_CALL(broadcast_to, c[0], c.dims("shape")),
    WG_CALL(concat, c.operands(), c.small("axis", 0)),
    WG_CALL(stack, c.operands(), c.small("axis", 0)),
    WG_CALL(tile, c[0], c.dims("repeats")),
    WG_CALL(flip, c[0], axes(c)),
    WG_CALL(roll, c[0], c.integer("shift"), any_axis(c)),
    {"slice", sliced},
    {"pad", padded},
    WG_CALL(take, c[0], c[1], c.small("axis")),
    WG_CALL(take_along_axis, c[0], c[1], c.small("axis")),
    WG_CALL(scatter_add, c[0], c[1], c[2], c.small("axis")),
    WG_CALL(dynamic_slice, c[0], c[1], c.integer("length"), c.small("axis", 0)),
    WG_CALL(dynamic_update_slice, c[0], c[1], c[2], c.small("axis", 0)),
    WG_CALL(embedding, c[0], c[1]),

    WG_CALL(matmul, c[0], c[1]), WG_CALL(dot, c[0], c[1]), WG_CALL(outer, c[0], c[1]),
    {"einsum", contracted},
    WG_CALL(diagonal, c[0], c.integer("offset", 0)),
    WG_CALL(diag_embed, c[0], c.integer("offset", 0)),
    WG_CALL(tril, c[0], c.integer("offset", 0)),
    WG_CALL(triu, c[0], c.integer("offset", 0)),
    WG_CALL(adjoint, c[0]), WG_CALL(inverse, c[0]), WG_CALL(cholesky, c[0]), WG_CALL(det, c[0]), WG_CALL(logdet, c[0]),
    WG_CALL(solve, c[0], c[1]),
    WG_CALL(solve_triangular, c[0], c[1], {c.flag("upper", false), c.flag("unit_diagonal", false)}),

    {"linear", linear},
    WG_AS(conv1d, biased(c, conv1d(c[0], c[1], {c.integer("stride", 1), c.integer("padding", 0),
                                                c.integer("dilation", 1), c.integer("groups", 1)}), 1)),
    WG_AS(conv2d, biased(c, conv2d(c[0], c[1], {c.size("stride", 1), c.size("padding", 0), c.size("dilation", 1),
                                                c.integer("groups", 1)}), 1)),
    WG_AS(conv_transpose2d, biased(c, conv_transpose2d(c[0], c[1], {c.size("stride", 1), c.size("padding", 0),
                                   c.size("output_padding", 0), c.size("dilation", 1), c.integer("groups", 1)}), 1)),
    WG_CALL(max_pool1d, c[0], c.integer("window"), pool1d(c)),
    WG_CALL(avg_pool1d, c[0], c.integer("window"), pool1d(c)),
    WG_CALL(max_pool2d, c[0], c.size("window"), pool(c)),
    WG_CALL(avg_pool2d, c[0], c.size("window"), pool(c)),
    WG_CALL(adaptive_avg_pool2d, c[0], c.size("size")),
    WG_CALL(global_avg_pool, c[0]), WG_CALL(global_max_pool, c[0]),
    {"batch_norm", batch_norm},
    WG_AS(layer_norm, normalised(c, nn::LayerNorm(c[1].shape(), {.eps = c.real("eps", 1e-5)}))),
    WG_AS(rms_norm, normalised(c, nn::RMSNorm(c[1].shape(), {.eps = c.real("eps", 1e-6)}))),
    WG_AS(group_norm, normalised(c, nn::GroupNorm(c.integer("groups"), c[1].size(), {.eps = c.real("eps", 1e-5)}))),
    {"dropout", dropout},
    {"attention", attention},
    WG_AS(split_heads, nn::split_heads(c[0], c.integer("heads"))),
    WG_AS(merge_heads, nn::merge_heads(c[0])),

    WG_CALL(mse_loss, c[0], c[1], {reduction(c)}),
    WG_CALL(l1_loss, c[0], c[1], {reduction(c)}),
    WG_CALL(huber_loss, c[0], c[1], {c.real("delta", 1), reduction(c)}),
    {"cross_entropy", entropy},
    WG_CALL(binary_cross_entropy, c[0], c[1], {.reduction = reduction(c)}),
    WG_CALL(binary_cross_entropy_with_logits, c[0], c[1], {.reduction = reduction(c)}),
};
// clang-format on

}  // namespace

void define_functions(Definitions& definitions) {
#define WG_ROW(Row, name) Function::name,
  for (const Function function : {WG_FUNCTIONS(WG_ROW)})
    define(definitions, name(function), [function](Call& c) { return Tensors{pointwise_node(function, c)}; });
#undef WG_ROW
  for (const Row& row : rows)
    define(definitions, row.name, [&row](Call& c) { return Tensors{row.apply(c)}; });
  define(definitions, "top_k",
         [](Call& c) { return tree::leaves(top_k(c[0], c.integer("k"), c.small("axis", -1))); });
  define(definitions, "eigh", [](Call& c) { return tree::leaves(eigh(c[0])); });
  define(definitions, "svd", [](Call& c) { return tree::leaves(svd(c[0])); });
}

}  // namespace wengert::graphs
