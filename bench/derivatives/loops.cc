// Control flow with little work in a step. peers/derivatives_with_jax.py has the same functions.

#include "workloads/repeated_call.h"

namespace wengert::bench {
namespace {

constexpr std::int64_t loop_steps = 300, loop_width = 64;

Tensor loop_inputs(Setup& setup) { return setup.rng.normal({loop_steps * setup.batch_scale, loop_width}); }
Tensor row_numbers(const Tensor& table) { return arange(table.size(0), i64, table.device()); }

auto branching_gradient(Setup setup) {
  const auto cell = [](const Tensor& h, const Tensor& x) {
    return std::pair{cond(
                         sum(x) > 0, [&] { return sin(h) + x; }, [&] { return h / 2 - x; }),
                     std::tuple<>()};
  };
  const auto loss = [](const Tensor& xs) { return sum(scan(decltype(cell)(), zeros_like(xs[0]), xs).first); };
  return repeat(setup, grad(loss), loop_inputs(setup));
}

auto filled_table(Setup setup) {
  const auto fill = [](const Tensor& xs) {
    const auto cell = [](const Tensor& table, const std::pair<Tensor, Tensor>& entry) {
      const Tensor earlier = dynamic_slice(table, floor_divide(entry.first, 2), 1, 0);
      return std::pair{dynamic_update_slice(table, tanh(earlier + entry.second), entry.first, 0),
                       std::tuple<>()};
    };
    return scan(cell, zeros_like(xs), std::pair{row_numbers(xs), xs}).first;
  };
  return repeat(setup, fill, loop_inputs(setup));
}

auto lookup_gradient(Setup setup) {
  const auto loss = [](const Tensor& table) {
    const auto cell = [&](const Tensor& h, const Tensor& row) {
      return std::pair{tanh(h + take(table, row, 0)), std::tuple<>()};
    };
    return sum(scan(cell, zeros_like(table[0]), row_numbers(table)).first);
  };
  return repeat(setup, grad(loss), loop_inputs(setup));
}

auto counted_while(Setup setup) {
  const auto iterate = [](const Tensor& x, const Tensor& count) {
    using Carry = std::pair<Tensor, Tensor>;
    return while_loop([](const Carry& carry) { return carry.second > 0; },
                      [](const Carry& carry) {
                        return Carry{sin(carry.first) + 0.1, carry.second - 1};
                      },
                      Carry{x, count})
        .first;
  };
  return repeat(setup, iterate, setup.rng.normal({loop_width}), tensor(loop_steps * setup.batch_scale));
}

const WorkloadList loops("loops", {{"branching_gradient", branching_gradient},
                                   {"filled_table", filled_table},
                                   {"lookup_gradient", lookup_gradient},
                                   {"counted_while", counted_while}});

}  // namespace
}  // namespace wengert::bench
