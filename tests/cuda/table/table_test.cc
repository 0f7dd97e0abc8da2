// The proof that needs no GPU: every row of the case table is planned for one, in every type and with its
// derivatives, and NVRTC compiles all the source that is generated.

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "base/fail.h"
#include "cases/table/case.h"
#include "cuda/planning.h"
#include "cuda/runtime/nvrtc.h"

namespace wengert::testing {
namespace {

/// Compiles each distinct kernel once, and many to a program, which then reads its headers once.
class KernelSet {
 public:
  void add(const OpGraph& graph, const gpu::Target& target, const std::string& origin) {
    constexpr std::string_view linkage = "extern \"C\" ";
    for (const gpu::Launch& launch : kernels_of(graph, target)) {
      const std::string& source = launch.kernel.source;
      const std::size_t start = source.find(linkage);
      by_preamble_[source.substr(0, start)].try_emplace(source.substr(start + linkage.size()), origin);
    }
  }

  void expect_compiles() const {
    constexpr int kernels_to_a_program = 64;
    std::vector<std::string> programs;
    int total = 0;
    for (const auto& [preamble, kernels] : by_preamble_) {
      for (int count = 0; const auto& [kernel, origin] : kernels) {
        if (count % kernels_to_a_program == 0) programs.push_back(preamble);
        programs.back() += fmt::format("namespace number{} {{  // {}\n{}}}\n", count++, origin, kernel);
        ++total;
      }
    }
    ::testing::Test::RecordProperty("kernels", total);
    EXPECT_GT(total, 0);
    for (const std::string& code :
         gpu::compile(programs, gpu::Target{}.architecture, gpu::DiskCache::of_user(), gpu::Effort::draft))
      EXPECT_THAT(code, ::testing::AllOf(::testing::StartsWith("\177ELF"), ::testing::HasSubstr("_kernel")));
  }

 private:
  std::map<std::string, std::map<std::string, std::string>>
      by_preamble_;  // Kernels, with where each is from.
};

OpGraph traced(const Subject& subject) {
  Generator generator;
  std::vector<Spec> specs;
  for (const Tensor& argument : subject.draw(generator)) specs.push_back(argument.spec());
  return traced_on_gpu(subject.compute, specs);
}

TEST(CaseTable, IsPlannedAndCompiledForTheGpu) {
  KernelSet kernels;
  for (const Case& row : all_cases()) {
    for (const DType dtype : every_type) {
      if (!row.types.has(dtype)) continue;
      const std::string origin = fmt::format("{}/{}", row.name, dtype);
      SCOPED_TRACE(origin);
      const Subject subject = row.subject(dtype, cpu);
      Generator generator;
      const bool has_derivatives = is_differentiable(subject, generator);
      const OpGraph graph = traced(has_derivatives ? reverse(subject) : subject);
      // Rows share kernels only where sizes are parameters, so the other form is compiled in one type.
      kernels.add(graph, {.specialised = false}, origin);
      if (dtype == f32) kernels.add(graph, {.specialised = true}, origin);
      if (has_derivatives) kernels_of(traced(forward(subject)), {});
    }
  }
  kernels.expect_compiles();
}

// The fuser merges siblings and takes complex numbers apart, which multiplies a kernel's parameters.
TEST(WideLoops, FitAKernelsParameters) {
  const auto many_sums = [](const Tensors& x) {
    Tensors results;
    for (std::size_t index = 1; index + 1 < x.size(); index += 2) {
      results.push_back(where(real(x[index]) > 0, x[0], x[index + 1]));
      results.push_back(sum(results.back(), static_cast<int>(index / 2 % 2)));
    }
    return results;
  };
  const OpGraph graph = traced_on_gpu(many_sums, std::vector<Spec>(1001, {{6, 10}, c64}));
  constexpr std::size_t most_parameter_bytes = 32764;  // Since CUDA 12.1.
  for (const bool specialised : {true, false}) {
    for (const gpu::Launch& launch : kernels_of(graph, {.specialised = specialised}))
      EXPECT_LE(8 * (launch.inputs.size() + launch.outputs.size() + launch.kernel.numbers.size()),
                most_parameter_bytes);
  }
}

}  // namespace
}  // namespace wengert::testing
