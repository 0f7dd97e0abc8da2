// Which attention is handed to cuDNN, and what the graph is then.

#include "wengert/nn/attention.h"

#include <gmock/gmock.h>

#include "compiler/passes.h"
#include "compiler/signature.h"
#include "cuda/attention/choice.h"
#include "cuda/backend.h"
#include "cuda/planning.h"
#include "cuda/runtime/context.h"
#include "cuda/trial.h"
#include "graph/cut.h"
#include "graph/guard.h"
#include "support/tensors.h"
#include "tensor/operands.h"
#include "tensor/program.h"

namespace wengert::testing {
namespace {

using gpu::Precision;
constexpr OpGraph::Id no_value = gpu::FoundAttention::absent;

Computation attending(const nn::AttentionOptions& options = {}) {
  return
      [=](const Tensors& x) { return Tensors{nn::scaled_dot_product_attention(x[0], x[1], x[2], options)}; };
}

Tensors attend_causally(const Tensors& x) { return attending({.is_causal = true})(x); }

/// The result, and the gradients of the first three arguments, given that of the result as the fourth.
Computation with_gradients(const Computation& forward) {
  return [=](const Tensors& x) {
    const auto pair = vjp(forward, Tensors{x[0], x[1], x[2]});
    const Tensors gradients = std::get<1>(pair)(Tensors{x[3]});
    return Tensors{std::get<0>(pair)[0], gradients[0], gradients[1], gradients[2]};
  };
}

/// 6 queries of 8 features, and 10 keys with values of 16.
std::vector<Spec> attention_specs(DType dtype = f32) {
  return {{{2, 3, 6, 8}, dtype}, {{2, 3, 10, 8}, dtype}, {{2, 3, 10, 16}, dtype}, {{2, 3, 6, 16}, dtype}};
}

OpGraph simplified(const Computation& compute, const std::vector<Spec>& specs = attention_specs()) {
  return simplify(inline_control(traced_on_gpu(compute, specs), gpu::backend()), gpu::backend());
}

std::vector<gpu::FoundAttention> attentions_in(const Computation& compute, DType dtype = f32,
                                               Precision precision = Precision::bf16) {
  return find_attentions(simplified(compute, attention_specs(dtype)), precision);
}

TEST(FusedAttention, IsFoundWithItsSizesScaleAndMask) {
  const gpu::cudnn::Attention problem = attentions_in(with_gradients(attend_causally)).at(0).problem;
  EXPECT_THAT(problem, ::testing::FieldsAre(bf16, 2, 3, 6, 10, 8, 16, ::testing::FloatEq(1 / std::sqrt(8.0F)),
                                            true, true));
  EXPECT_THAT(attentions_in(attending({.scale = 1})).at(0).problem,
              ::testing::FieldsAre(bf16, 2, 3, 6, 10, 8, 16, 1, false, false));
  EXPECT_TRUE(attentions_in(with_gradients(attending())).at(0).problem.has_backward);
}

TEST(FusedAttention, NeverRoundsWhatMustStayF32) {
  const Computation training = with_gradients(attend_causally);
  EXPECT_THAT(attentions_in(training, f32, Precision::f32), ::testing::IsEmpty());
  EXPECT_THAT(attentions_in(training, f32, Precision::tf32), ::testing::IsEmpty());
  EXPECT_THAT(attentions_in(training, f64, Precision::bf16), ::testing::IsEmpty());
  for (const DType dtype : {f16, bf16}) {
    EXPECT_EQ(attentions_in(training, dtype, Precision::f32).at(0).problem.dtype, dtype);
    const auto widened = [](const Tensors& x) {
      return attend_causally({cast(x[0], f32), cast(x[1], f32), cast(x[2], f32)});
    };
    EXPECT_THAT(attentions_in(widened, dtype, Precision::f32), ::testing::IsEmpty());
  }
}

TEST(FusedAttention, IsNotUsedForWhatCudnnDoesNotCompute) {
  const Computation others[] = {
      [](const Tensors& x) { return attending({.is_causal = true, .first_query = 1})(x); },
      [](const Tensors& x) { return attending({.attn_mask = arange(10, i32, cuda) > 2})(x); },
      [](const Tensors& x) {
        return Tensors{attending()(x)[0], nn::attention_weights(x[0], x[1])};
      },
      [](const Tensors& x) {
        return Tensors{matmul(softmax(matmul(x[0], transpose(x[1], -1, -2)), -2), x[2])};
      },
      [](const Tensors& x) { return with_gradients(attend_causally)(Tensors(4, x[0])); },
      [](const Tensors& x) {
        const Tensors three{x[0], x[1], x[2]};
        return std::get<1>(jvp(attend_causally, three, three));
      },
      [](const Tensors& x) {
        return grad([](const Tensors& y) { return sum(square(with_gradients(attend_causally)(y)[1])); })(x);
      }};
  for (const Computation& compute : others)
    EXPECT_THAT(attentions_in(compute), ::testing::IsEmpty()) << &compute - others;
}

TEST(FusedAttention, TakesAnyOfTheGradients) {
  for (int wanted = 0; wanted < 3; ++wanted) {
    const gpu::FoundAttention found = attentions_in([&](const Tensors& x) {
                                        const Tensors all = with_gradients(attend_causally)(x);
                                        return Tensors{all[0], all[1 + wanted]};
                                      }).at(0);
    EXPECT_EQ(found.of_query != no_value, wanted == 0);
    EXPECT_EQ(found.of_flipped_key != no_value, wanted == 1);
    EXPECT_EQ(found.of_value != no_value, wanted == 2);
  }
}

/// Engines that do nothing, told apart by their workspaces.
std::vector<gpu::FusedAttention> all_fused(const OpGraph& graph) {
  std::vector<gpu::FusedAttention> fused;
  for (const gpu::FoundAttention& found : find_attentions(graph, Precision::bf16))
    fused.push_back({found, {{.workspace_bytes = 0}, {.workspace_bytes = 1}}});
  return fused;
}

TEST(FusedAttention, LeavesNoScoresInTheStepOfALayeredModel) {
  constexpr std::int64_t length = 200;
  const auto gradients = [](const Tensors& x) {
    Rng rng(0);
    nn::MultiheadAttention layer(32, 4, rng, {.batch_first = true});
    return tree::leaves(grad([&](const nn::MultiheadAttention& attend) {
      const auto block = [](const nn::MultiheadAttention& each, const Tensor& y) {
        return y + each(y, {.is_causal = true});
      };
      return sum(square(block(attend, block(attend, x[0]))));
    })(to(layer, cuda)));
  };
  const OpGraph graph = simplified(gradients, {{{2, length, 32}, f32}});
  const OpGraph fused = with_fused(graph, all_fused(graph));
  std::vector<std::int64_t> calls;
  for (Step step : make_plan(fused, row_major_signature(fused), gpu::backend()).steps) {
    const Op* op = std::get_if<Op>(&step.work);
    const auto* call = op == nullptr ? nullptr : callback_code<gpu::LibraryCall>(*op);
    if (call != nullptr) calls.push_back(call->engine.workspace_bytes);
    step.for_each_operand([&](const Operand& operand) {
      EXPECT_LT(operand.layout.count(), length * length) << to_string(step);
      if (call == nullptr) return;
      EXPECT_TRUE(is_row_major(operand.layout) && operand.offset % gpu::vector_bytes == 0);
    });
  }
  EXPECT_THAT(calls, ::testing::ElementsAre(0, 0, 1, 1));
}

/// Runs `graph` node by node on the CPU, with the library's own attention in place of cuDNN's.
Tensors evaluate_on_cpu(const OpGraph& graph, const Tensors& inputs) {
  return interpret<Tensor>(
      graph, whole(graph), inputs, [](const Array& array, Device) { return make_concrete(array, cpu); },
      [](const OpGraph::Node& node, const Tensors& x) -> Tensors {
        if (const auto* iota = std::get_if<prim::Iota>(&node.op)) return {arange(iota->length)};
        const auto* call = callback_code<gpu::LibraryCall>(node.op);
        if (call == nullptr) return apply_all(node.op, x);
        if (call->engine.workspace_bytes == 0) return {attend_causally(x)[0], Tensor(0)};
        const Tensors all = with_gradients(attend_causally)({x[0], x[1], x[2], x[5]});
        expect_close(cast(x[3], f32), cast(all[0], f32));
        return {all[1], all[2], all[3], Tensor(0)};
      });
}

Tensors random_operands(const std::vector<Spec>& specs) {
  Rng rng(3);
  Tensors x;
  for (const Spec& spec : specs) x.push_back(cast(rng.normal(spec.shape), spec.dtype));
  return x;
}

void expect_within_bf16(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const Tensor got = cast(actual[index].to(cpu), f32), wanted = cast(expected[index], f32);
    ASSERT_EQ(got.shape(), wanted.shape());
    EXPECT_LT((norm(got - wanted) / norm(wanted)).item<float>(), 0.02) << index;
  }
}

TEST(FusedAttention, GivesEachCallItsOperands) {
  const Computation training = with_gradients(attend_causally);
  const OpGraph graph = simplified(training);
  const Tensors x = random_operands(attention_specs());
  ASSERT_EQ(all_fused(graph).size(), 1);
  expect_within_bf16(evaluate_on_cpu(with_fused(graph, all_fused(graph)), x), training(x));
}

TEST(FusedAttention, IsTriedAloneOnSeparateOperandsOrOnAPartOfThem) {
  const Computation training = with_gradients(attend_causally);
  const OpGraph graph = simplified([&](const Tensors& x) {
    return training({x[0], x[0], x[0], attend_causally(Tensors(3, x[0]))[0]});
  });
  const gpu::FoundAttention found = find_attentions(graph, Precision::bf16).at(0);
  for (const Shape& shape : {Shape{2, 3, 6, 8}, Shape{1, 4, 6, 8}}) {
    const OpGraph alone = attention_alone(graph, found, shape[0] * shape[1]);
    const Tensors x = random_operands(std::vector<Spec>(4, {shape, f32}));
    EXPECT_EQ(alone.spec(alone.inputs().at(3)).shape, shape);
    expect_within_bf16(evaluate_on_cpu(alone, x), training(x));
    EXPECT_TRUE(find_attentions(alone, Precision::bf16).at(0).problem.has_backward);
  }
}

// Step by step, since a compiled function would hide a failure by falling back.
TEST(FusedAttention, InCudnnAgreesWithTheCpu) {
  WG_NEEDS_GPU();
  for (const DType dtype : {bf16, f16}) {
    const Computation training = with_gradients(attending({.is_causal = dtype == bf16}));
    const std::vector<Spec> specs(4, {{2, 3, 200, 64}, dtype});
    const OpGraph graph = simplified(training, specs);
    const gpu::FoundAttention found = find_attentions(graph, Precision::f32).at(0);
    const gpu::cudnn::Search search{.workspace_limit = 1 << 30};
    const gpu::FusedAttention attention{found,
                                        {find_engines(describe_forward(found.problem), search).at(0),
                                         find_engines(describe_backward(found.problem), search).at(0)}};
    EXPECT_TRUE(hold_trial(graph, attention, gpu::context().target).agrees);
    const OpGraph fused = gpu::with_fused(graph, {&attention, 1});
    const Tensors x = random_operands(specs);
    Tensors results(4);
    Program(fused, row_major_signature(fused), true).run(to(x, cuda), results);
    expect_within_bf16(results, training(x));
    expect_within_bf16(compile(constant(training))(to(x, cuda)), training(x));
  }
}

}  // namespace
}  // namespace wengert::testing
