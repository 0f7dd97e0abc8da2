// Large carried values, of which a step changes little.

#include "compiler/carries.h"
#include "compiler/signature.h"
#include "control/agreement.h"
#include "tensor/trace.h"

namespace wengert::testing {
namespace {

// Enough that two rows are a small part.
constexpr int table_rows = 16;

Tensor row_of(const Tensor& table, const Tensor& index) { return dynamic_slice(table, index, 1, 0); }

/// The next table, from the table and the number of a row.
using TableStep = Tensor (*)(const Tensor&, const Tensor&);

struct TableCase {
  const char* name;
  bool is_in_place;
  TableStep step;
};

const TableCase table_cases[] = {
    {"unchanged", true, [](const Tensor& table, const Tensor& /*index*/) { return table; }},
    {"one row", true,
     [](const Tensor& table, const Tensor& index) {
       return dynamic_update_slice(table, sin(row_of(table, index + 1)), index, 0);
     }},
    {"a row from the one just written", true,
     [](const Tensor& table, const Tensor& index) {
       const Tensor next = dynamic_update_slice(table, sin(row_of(table, index)), index, 0);
       return dynamic_update_slice(next, row_of(next, index) * table_rows, index + 2, 0);
     }},
    {"fixed slices that overlap", true,
     [](const Tensor& table, const Tensor& /*index*/) {
       Tensor next = table;
       const Tensor patch = sin(table[{slice(1, 3), 0}]);
       next.set({slice(0, 2), 0}, patch);
       next.set({slice(1, 3), 0}, patch * 2);
       return next;
     }},
    {"a shift within the table", true,
     [](const Tensor& table, const Tensor& /*index*/) {
       Tensor next = table;
       next.set({slice(1, 3)}, table[slice(0, 2)]);
       return next;
     }},
    {"a sum with the gradients of lookups", true,
     [](const Tensor& table, const Tensor& index) {
       const auto two_rows = [&](const Tensor& t) {
         return sum(sin(row_of(t, index)) * row_of(t, index + 1));
       };
       return table + grad(two_rows)(table);
     }},
    {"the old values are read after a write", false,
     [](const Tensor& table, const Tensor& index) {
       const Tensor next = dynamic_update_slice(table, sin(row_of(table, index + 1)), index, 0);
       return dynamic_update_slice(next, row_of(table, index), index + 1, 0);
     }},
    {"a view of all the old values outlives a write", false,
     [](const Tensor& table, const Tensor& index) {
       const Tensor upside_down = flip(table, 0);
       const Tensor next = dynamic_update_slice(table, sin(row_of(table, index)), index, 0);
       return dynamic_update_slice(next, row_of(upside_down, table_rows - 1 - index), index + 1, 0);
     }},
    {"all rows change", false, [](const Tensor& table, const Tensor& /*index*/) { return sin(table); }},
};

TEST(LargeCarry, StaysInPlaceIfLittleOfItChanges) {
  for (const TableCase& each : table_cases) {
    const auto trace = std::make_shared<Trace>("test");
    {
      const TracingScope scope(*trace);
      const Tensor table = trace->input({{table_rows, 2}, f64}, false),
                   index = trace->input({{}, i64}, false);
      trace->graph.outputs = {trace->value(each.step(table, index))};
    }
    Schedule schedule = make_schedule(trace->graph, row_major_signature(trace->graph), cpu_backend(), 1);
    EXPECT_EQ(keep_carries_in_place(schedule, 1), Mask{each.is_in_place}) << each.name;
  }
}

TEST(LargeCarry, GivesWhatAPlainLoopDoes) {
  for (const TableCase& each : table_cases) {
    SCOPED_TRACE(each.name);
    const Cell cell = [&](const Tensor& table, const Tensor& index) {
      const Tensor next = each.step(table, index);
      return std::pair{next, sum(square(next))};
    };
    const auto indices = [] { return arange(3, i64, device()); };
    // The first table is used again, so a loop that wrote to it would show.
    expect_agreement([&](const Tensor& x) { return flat(scan(cell, x, indices())) + sum(x); },
                     [&](const Tensor& x) { return flat(plain_scan(cell, x, indices())) + sum(x); },
                     random_points({table_rows, 2}));
  }
}

TEST(LargeCarry, GoesThroughAnyNumberOfStepsOfAWhileLoop) {
  using Carry = std::pair<Tensor, Tensor>;
  const Tensor first = random_points({table_rows, 2})[0];
  for (const TableCase& each : table_cases) {
    SCOPED_TRACE(each.name);
    Tensor expected = first;
    for (int count = 0; count < 3; ++count) {
      const Carry last = while_loop([&](const Carry& carry) { return carry.second < count; },
                                    [&](const Carry& carry) {
                                      return Carry{each.step(carry.first, carry.second), carry.second + 1};
                                    },
                                    Carry{first, tensor(0).to(device())});
      expect_close(last.first, expected);
      expected = each.step(expected, tensor(count));
    }
  }
}

TEST(LargeCarry, KeepsManySmallTermsForOneRow) {
  const auto step = compile([](const Tensor& table, const Tensor& rows) {
    return table + grad([&](const Tensor& t) { return sum(take(t, rows, 0)); })(table);
  });
  const Tensor table = full({100'000, 1}, 0x1p24, f32, device());
  EXPECT_EQ((step(table, zeros({1000}, i64, device()))[{0, 0}].item<double>()), 0x1p24 + 1000);
}

TEST(LargeCarry, IsUnchangedAfterAStepFails) {
  const auto fill = compile([](Tensor& table, const Tensor& indices) {
    const auto cell = [](const Tensor& before, const Tensor& index) {
      return std::pair{dynamic_update_slice(before, row_of(before, index) + 1, index, 0), index};
    };
    table = scan(cell, table, indices).first;
  });
  Tensor table = zeros({table_rows, 2}, f64, device());
  EXPECT_THROW((fill(table, tensor({0, 1, table_rows}).to(device())), table.to(cpu)), Error);
  EXPECT_EQ(sum(table).item<double>(), 0);
  fill(table, tensor({0, 1, 1}).to(device()));
  expect_close(table[{slice(0, 3), 0}], values({1, 2, 0}));
}

}  // namespace
}  // namespace wengert::testing
