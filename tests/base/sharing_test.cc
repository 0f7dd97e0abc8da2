// Work that is divided among more threads than the machine may have: the same results, in even parts.

#include <numeric>

#include "compiler/compiler.h"
#include "support/kernels.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace wengert::testing {
namespace {

using Formula = Tensor (*)(const Tensor&, const Tensor&);

struct Job {
  const char* name;
  Formula formula;
  Shape first, second;
};

// No count of threads divides the long axes, and each job is long enough to be worth sixteen.
const Job jobs[] = {
    {"pointwise", [](const Tensor& x, const Tensor& y) { return tanh(x * y) + x; }, {601, 503}, {503}},
    {"rows", [](const Tensor& x, const Tensor& y) { return sum(wg::exp(x * y), 1); }, {1201, 251}, {251}},
    {"product", [](const Tensor& x, const Tensor& y) { return matmul(x, y); }, {1001, 97}, {97, 250}},
    {"products", [](const Tensor& x, const Tensor& y) { return matmul(x, y); }, {125, 33, 40}, {125, 40, 50}},
    {"convolution",
     [](const Tensor& x, const Tensor& y) { return conv2d(x, y); },
     {61, 16, 14, 14},
     {32, 16, 3, 3}},
    {"layers",
     [](const Tensor& x, const Tensor& y) { return matmul(tanh(matmul(tanh(matmul(x, y)), y)), y); },
     {20011, 16},
     {16, 16}},
};

Tensors inputs_of(const Job& job) {
  Rng rng(1);
  return {rng.uniform(job.first), rng.uniform(job.second) / 8};
}

Plan plan_of(const Job& job) {
  const auto trace = std::make_shared<Trace>("test");
  {
    const TracingScope scope(*trace);
    const Tensor first = trace->input({job.first, f32}, false),
                 second = trace->input({job.second, f32}, false);
    trace->graph.outputs = {trace->value(job.formula(first, second))};
  }
  const Signature signature{{row_major_layout(f32, job.first), row_major_layout(f32, job.second)}, {{}}};
  return make_plan(trace->graph, signature, cpu_backend());
}

std::unique_ptr<kernels::Kernel> make_kernel_for(const auto& work, const kernels::Request& request) {
  if constexpr (requires { kernels::make_kernel(work, request); }) {
    return kernels::make_kernel(work, request);
  } else if constexpr (requires { work.valueless_by_exception(); }) {
    return std::visit([&](const auto& chosen) { return make_kernel_for(chosen, request); }, work);
  } else {
    throw std::logic_error("a step has no kernel");
  }
}

// Runs the plan's last step on random operands, and counts the elements of the result that each part writes.
std::vector<std::int64_t> elements_by_part(const Plan& plan) {
  const Step& step = plan.steps.back();
  std::mt19937 generator(2);
  const auto random_floats = [&](std::int64_t bytes) {
    return random_array<float>(row_major_layout(f32, {bytes / 4}), generator);
  };
  const Array arena = random_floats(plan.arena_bytes), result = poisoned(plan.outputs[0].layout);
  const Array inputs[] = {random_floats(plan.inputs[0].layout.bytes()),
                          random_floats(plan.inputs[1].layout.bytes())};
  kernels::Request request{.threads = thread_count()};
  std::vector<std::byte*> operands;
  for (const auto& [list, layouts] :
       {std::pair{&step.inputs, &request.inputs}, {&step.outputs, &request.outputs}}) {
    for (const Operand& operand : *list) {
      const Array& home = operand.place == Operand::Place::input      ? inputs[operand.index]
                          : operand.place == Operand::Place::constant ? plan.constants[operand.index]
                          : operand.place == Operand::Place::output   ? result
                                                                      : arena;
      layouts->push_back(operand.layout);
      operands.push_back(home.data + operand.offset);
    }
  }
  const auto kernel = make_kernel_for(step.work, request);
  const Array scratch = poisoned(row_major_layout(u8, {kernel->scratch_bytes}));
  const auto* const words = reinterpret_cast<const std::int32_t*>(result.data);
  std::vector<std::int64_t> counts(request.threads);
  std::int64_t unwritten = result.layout.count();
  for (int phase = 0; phase < std::ssize(kernel->parts); ++phase) {
    for (int part = 0; part < kernel->parts[phase]; ++part) {
      kernel->run({operands.data(), scratch.data, phase, part});
      const std::int64_t left = std::count(words, words + result.layout.count(), -1);
      counts.at(part) += std::exchange(unwritten, left) - left;
    }
  }
  EXPECT_EQ(unwritten, 0);
  return counts;
}

class Sharing : public ::testing::TestWithParam<int> {
  ThreadCountScope scope_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Threads, Sharing, ::testing::Values(3, 8, 16), ::testing::PrintToStringParamName());

TEST_P(Sharing, GivesEachPartAnEvenShare) {
  for (const Job& job : jobs) {
    const std::vector<std::int64_t> counts = elements_by_part(plan_of(job));
    const double even = std::reduce(counts.begin(), counts.end()) / static_cast<double>(counts.size());
    EXPECT_LE(std::ranges::max(counts), 1.15 * even) << job.name << ::testing::PrintToString(counts);
  }
}

TEST_P(Sharing, GivesTheValuesAndGradientsOfOneThreadAndRepeatsThemExactly) {
  for (const Job& job : jobs) {
    SCOPED_TRACE(job.name);
    const auto differentiate = [&](const Tensors& inputs) {
      const auto loss = [&](const Tensors& at) { return sum(square(job.formula(at[0], at[1]))); };
      return tree::leaves(value_and_grad(loss)(inputs));
    };
    const auto compiled = compile(constant(differentiate));
    const Tensors inputs = inputs_of(job), eager = differentiate(inputs), first = compiled(inputs),
                  second = compiled(inputs);
    const ThreadCountScope alone(1);
    const Tensors expected = differentiate({cast(inputs[0], f64), cast(inputs[1], f64)});
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const auto error = [&](const Tensor& actual) {
        return (amax(abs(actual - expected[index])) / amax(abs(expected[index]))).item<double>();
      };
      EXPECT_LT(error(eager[index]), 2e-5);
      EXPECT_LT(error(first[index]), 2e-5);
      EXPECT_EQ(amax(abs(first[index] - second[index])).item<double>(), 0);
    }
  }
}

}  // namespace
}  // namespace wengert::testing
