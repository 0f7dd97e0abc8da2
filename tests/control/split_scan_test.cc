// A scan whose rows never meet runs on each thread's rows alone. One whose rows do meet must not.

#include "compiler/split_scan.h"
#include "compiler/options.h"
#include "control/agreement.h"
#include "tensor/trace.h"

namespace wengert::testing {
namespace {

using Tensors = std::vector<Tensor>;
using Share = SplitScan::Share;
/// The carried values after one step, then what is stacked, from the carried values, a slice and a weight.
using Step = Tensors (*)(const Tensors& carried, const Tensor& x, const Tensor& weight);

// As many features as rows, so that no length tells the batch.
constexpr int rows = 6, steps = 5;

struct ScanCase {
  ScanCase(Step step, const std::vector<Shape>& carried_shapes) : step(step) {
    Rng rng(0);
    for (const Shape& shape : carried_shapes) arguments.push_back(rng.normal(shape, f64));
    arguments.push_back(rng.normal({steps, rows, rows}, f64));
    arguments.push_back(rng.normal({rows, rows}, f64) / 2);
  }

  /// How three threads would share the outputs, or nothing.
  std::vector<Share> shares() const {
    const int carried = static_cast<int>(arguments.size()) - 2;
    const auto trace = std::make_shared<Trace>("test");
    Signature signature;
    {
      const TracingScope scope(*trace);
      Tensors inputs;
      for (const Tensor& argument : arguments) {
        const Shape shape = std::ssize(inputs) == carried ? argument.shape().without(0) : argument.shape();
        inputs.push_back(trace->input({shape, f64}, false));
        signature.inputs.push_back(row_major_layout(f64, shape));
      }
      for (const Tensor& result : step({inputs.begin(), inputs.end() - 2}, inputs[carried], inputs.back())) {
        trace->graph.outputs.push_back(trace->value(result));
        signature.outputs.push_back({row_major_order(result.rank())});
      }
    }
    const CompilerOptions before = std::exchange(compiler_options(), {.forced_tile_rows = 1});
    const auto split = split_scan(make_schedule(trace->graph, signature, cpu_backend()),
                                  {Form::scan, carried, 1, steps}, {3, 1 << 20, 64});
    compiler_options() = before;
    return split ? split->outputs : std::vector<Share>();
  }

  Tensor loss(const Tensors& in, bool as_scan, int length) const {
    Tensors carried(in.begin(), in.end() - 2);
    const auto cell = [&](const Tensors& before, const Tensor& x) {
      const Tensors all = step(before, x, in.back());
      return std::pair{Tensors(all.begin(), all.begin() + std::ssize(before)), all.back()};
    };
    const Tensor xs = in.end()[-2][slice(0, length)];
    Tensor ys;
    if (as_scan) {
      std::tie(carried, ys) = scan(cell, carried, xs);
    } else {
      Tensors each(length);
      for (int t = 0; t < length; ++t) std::tie(carried, each[t]) = cell(carried, xs[t]);
      ys = stack(each);
    }
    Tensor total = sum(sin(ys));
    for (const Tensor& last : carried) total += sum(cos(last));
    return total;
  }

  void expect_as_loop() const {
    // The carried values take turns between two places, so an odd length ends otherwise than an even one.
    for (const int length : {steps - 1, steps}) {
      const auto as_loop = [&](const Tensors& in) { return loss(in, false, length); };
      const auto as_scan = [&](const Tensors& in) { return loss(in, true, length); };
      const Tensors expected = tree::leaves(value_and_grad(as_loop)(arguments));
      for (const int threads : {2, 4, 16}) {
        const ThreadCountScope scope(threads);
        const CompilerOptions before = std::exchange(compiler_options(), {.forced_tile_rows = 4});
        const Tensors actual = tree::leaves(compile(constant(value_and_grad(as_scan)))(arguments));
        compiler_options() = before;
        for (const auto& [got, wanted] : tree::zip(actual, expected)) expect_close(got, wanted, 1e-11);
      }
    }
  }

  Step step;
  Tensors arguments;
};

TEST(SplitScan, ARecurrentCell) {
  const ScanCase cell(
      [](const Tensors& carried, const Tensor& x, const Tensor& weight) {
        const Tensor hidden = tanh(matmul(carried[0], weight) + x + weight[0]);
        return Tensors{hidden, concat({hidden, zeros({rows, 2}, f64)}, 1)};
      },
      {{rows, rows}});
  EXPECT_EQ(cell.shares(), (std::vector{Share::rows, Share::rows}));
  cell.expect_as_loop();
}

TEST(SplitScan, AClockThatAllRowsRead) {
  const ScanCase clocked(
      [](const Tensors& carried, const Tensor& x, const Tensor& /*weight*/) {
        const Tensor time = carried[1] + 0.25;
        return Tensors{carried[0] * cos(time) + x, time, square(time)};
      },
      {{rows, rows}, {}});
  EXPECT_EQ(clocked.shares(), (std::vector{Share::rows, Share::copy, Share::copy}));
  clocked.expect_as_loop();
}

TEST(SplitScan, ARunningSumOverTheRows) {
  const ScanCase summed(
      [](const Tensors& carried, const Tensor& x, const Tensor& /*weight*/) {
        const Tensor next = sin(carried[0] + x);
        return Tensors{next, carried[1] - sum(next, 0), next * 2};
      },
      {{rows, rows}, {rows}});
  EXPECT_EQ(summed.shares(), (std::vector{Share::rows, Share::term, Share::rows}));
  summed.expect_as_loop();
}

TEST(SplitScan, ASmallerCarriedValueIsNotTakenForTheBatch) {
  const ScanCase summed(
      [](const Tensors& carried, const Tensor& x, const Tensor& weight) {
        const Tensor next = tanh(matmul(carried[0] + x, weight));
        return Tensors{next, carried[1] + sum(next[{slice(), slice(0, 4)}], 0), next * 2};
      },
      {{rows, rows}, {4}});
  EXPECT_EQ(summed.shares(), (std::vector{Share::rows, Share::term, Share::rows}));
}

TEST(SplitScan, RowsThatMeetStayTogether) {
  const Step meetings[] = {
      [](const Tensors& c, const Tensor& x, const Tensor& w) {
        return Tensors{tanh(matmul(w, c[0])), c[1] * 2, x * 2};
      },
      [](const Tensors& c, const Tensor& x, const Tensor& /*w*/) {
        return Tensors{transpose(c[0]) + x, c[1] * 2, x * 2};
      },
      [](const Tensors& c, const Tensor& x, const Tensor& /*w*/) {
        return Tensors{x - mean(c[0], 0), c[1] * 2, x * 2};
      },
      [](const Tensors& c, const Tensor& x, const Tensor& /*w*/) {
        return Tensors{x + c[1], c[1] + sum(c[0], 0), x * 2};
      },
      [](const Tensors& c, const Tensor& x, const Tensor& /*w*/) {
        return Tensors{x + c[0], c[1] + sum(c[0], 0) + 1, x * 2};
      },
      [](const Tensors& c, const Tensor& x, const Tensor& /*w*/) {
        return Tensors{x + c[0], c[1] * 2, sum(c[0], 0)};
      },
  };
  for (const Step& step : meetings) {
    SCOPED_TRACE(&step - meetings);
    const ScanCase meeting(step, {{rows, rows}, {rows}});
    EXPECT_TRUE(meeting.shares().empty());
    meeting.expect_as_loop();
  }
}

}  // namespace
}  // namespace wengert::testing
