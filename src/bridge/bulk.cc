// Steps that depend on no row are computed once. The rest is the body of a scan over blocks of rows, so it
// has every transform, and the compiler fuses it, divides it between threads and takes it through the cache
// in tiles.

#include "wengert/bridge/bulk.h"

#include <algorithm>
#include <bit>

#include "base/process_lock.h"
#include "bridge/formula.h"
#include "bridge/values.h"
#include "tensor/operands.h"
#include "transform/control/body.h"
#include "transform/control/recorded.h"
#include "wengert/base/threads.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/transform/checkpoint.h"
#include "wengert/transform/compile.h"
#include "wengert/transform/control.h"
#include "wengert/transform/vmap.h"

namespace wengert {
namespace {

using bridge::Formula;
using bridge::Id;
using bridge::Ids;

// What a block would take if it kept the value of every step, of which fusion spares most. With less, threads
// meet too often: on Zen 5, `./dev bench --scalar monte` takes half as long again at 32 MB. A GPU unrolls the
// scan, and so gets the most.
constexpr std::int64_t block_bytes_per_thread = 64 << 20, most_block_bytes = 1 << 30;
// Fewer rows would not fill the vector lanes of a few threads.
constexpr std::int64_t fewest_block_rows = 64;

bridge::Failure guard_failure() {
  const std::uint64_t identity = made_once([] { return detail::new_identity(); });
  const auto raise = [](std::int64_t code) {
    fail(ErrorKind::trace,
         "the recording does not hold at row {}: the C++ code would branch otherwise there.\n"
         "  Write the choice with where or maximum, which record both sides.",
         code - 1);
  };
  return {identity, raise};
}

std::int64_t checked_count(std::int64_t count, bool has_function) {
  if (count < 0) fail(ErrorKind::value, "the number of rows is {}.", count);
  if (!has_function) fail(ErrorKind::value, "the function that makes the rows is empty.");
  return count;
}

}  // namespace

Rows::Rows(const Tensor& table, Caller caller) : table_(table) {
  const CallScope scope("Rows", caller);
  if (table.rank() != 2) fail(ErrorKind::shape, "the table must be [rows, columns], not {}.", table.spec());
  count_ = table.size(0);
}

Rows::Rows(std::int64_t count, std::function<Tensor(const Tensor&)> make, Caller caller)
    : make_(std::move(make)) {
  const CallScope scope("Rows", caller);
  count_ = checked_count(count, static_cast<bool>(make_));
}

Rows::Rows(std::int64_t count, Rng& rng, std::function<Tensor(Rng&)> draw, Caller caller) {
  const CallScope scope("Rows", caller);
  count_ = checked_count(count, static_cast<bool>(draw));
  make_ = [key = rng.bits({1}), draw = std::move(draw)](const Tensor& numbers) {
    const auto one_row = [&](const Tensor& own_key) {
      Rng own = tree::with_leaves(Rng(0), Tensors{own_key, zeros({}, i64, key.device())});
      return draw(own);
    };
    return vmap(one_row)(random_bits(key, numbers.to(key.device())));
  };
}

Tensor Rows::operator[](const Tensor& numbers) const {
  if (table_.defined()) return take(table_, numbers, 0);
  Tensor rows = [&] {
    const SiteScope scope;
    return make_(numbers);
  }();
  if (rows.rank() != 2 || rows.size(0) != numbers.size())
    fail(ErrorKind::shape, "{} rows were made as {}, and not as [rows, columns].", numbers.size(),
         rows.spec());
  return rows;
}

struct Bulk::Data {
  std::vector<scalar::Step> steps;
  std::vector<double> constants;
  Ids outputs;  ///< The recording's, and if it has guards, whether one of them fails.
  std::int64_t input_count, output_count;
};

/// A recording, divided for one number of parameters.
class Bulk::Call {
 public:
  Call(const Data& data, const Tensor& parameters, const Rows& rows)
      : data_(data),
        rows_(rows),
        parameter_count_(parameters.size()),
        device_(parameters.device()),
        per_row_(data.steps, data.outputs, shared_steps()) {
    const Tensor sample = rows.table_.defined() ? rows.table_ : rows[arange(1, i64, device_)];
    if (parameters.rank() != 1)
      fail(ErrorKind::shape, "the parameters must be a vector, not {}.", parameters.spec());
    if (parameter_count_ + sample.size(1) != data.input_count) {
      fail(ErrorKind::shape, "the recording has {} inputs, but there are {} parameters and {} columns.",
           data.input_count, parameter_count_, sample.size(1));
    }
    const std::array both{parameters, sample};
    common_device(both);
    precision_ = promote(bridge::real_type_of(both), f32);
    result_type_ = precision_;
    for (const Id output : data.outputs) {
      if (data.steps[output].type == scalar::Step::Type::complex) result_type_ = complex_type(precision_);
    }
    for (const Id leaf : per_row_.leaves()) {
      if (!is_constant(leaf) && !is_column(leaf)) shared_.push_back(leaf);
    }
  }

  /// The values that the rows share. Each has one axis, or the scan would bake it in and be planned anew.
  Tensors shared_values(const Tensor& parameters) const {
    const Formula formula(data_.steps, shared_);
    Tensors leaves;
    for (const Id leaf : formula.leaves()) {
      const std::int64_t index = data_.steps[leaf].operands[0];
      leaves.push_back(is_constant(leaf) ? constant(leaf)
                                         : as_input(leaf, parameters[slice(index, index + 1)]));
    }
    return formula(std::move(leaves));
  }

  /// The outputs for a block of rows, as vectors, and last whether each row fails a guard, if there is any.
  Tensors outputs(const Tensors& shared, const Tensor& block) const {
    Tensors leaves;
    auto next = shared.begin();
    const std::int64_t length = block.size(0);
    // One copy is quicker than a strided read in each loop.
    const Tensor columns = flatten(transpose(block));
    for (const Id leaf : per_row_.leaves()) {
      const std::int64_t column = data_.steps[leaf].operands[0] - parameter_count_;
      leaves.push_back(is_constant(leaf) ? constant(leaf)
                       : is_column(leaf)
                           ? as_input(leaf, columns[slice(column * length, (column + 1) * length)])
                           : *next++);
    }
    Tensors results = per_row_(std::move(leaves));
    for (std::int64_t k = 0; k < std::ssize(results); ++k) {
      const DType dtype = k < data_.output_count ? result_type_ : bool_;
      results[k] = broadcast_to(convert(results[k], dtype, device_), {block.size(0)});
    }
    return results;
  }

  /// The same, with each output summed over the block.
  Tensors sums(const Tensors& shared, const Tensor& block) const {
    Tensors results = outputs(shared, block);
    for (std::int64_t k = 0; k < data_.output_count; ++k) results[k] = sum(results[k]);
    return results;
  }

  /// Takes the outputs from `results`, and leaves the guards' flag.
  Tensor stacked(Tensors& results) const {
    Tensor all = stack(part_of(results, 0, data_.output_count), -1);
    results.erase(results.begin(), results.begin() + data_.output_count);
    return all;
  }

  struct Block {
    Tensors totals;  ///< To add to those of the other blocks.
    Tensor rows;     ///< To join to those of the other blocks, if it holds anything.
    Tensors flags;
  };

  /// Runs `body` on each block of rows, starting from the totals `zeros`, and checks the guards.
  Block over_blocks(const Tensors& zeros, FunctionRef<Block(const Tensor&)> body) const {
    std::pair carry{zeros, wengert::zeros({}, i64, device_)};
    Tensors parts;
    const Site site = CallScope::current();
    const auto run = [&](std::int64_t first, std::int64_t blocks, std::int64_t length) {
      const auto step = [&](decltype(carry) state, const std::pair<Tensor, Tensor>& entry) {
        const Tensor numbers = entry.first + arange(length, i64, device_);
        const auto compute = [&] {
          const CallScope scope(site);
          Block block = body(entry.second.defined() ? entry.second : rows_[numbers]);
          const Tensor code =
              block.flags.empty() ? state.second : amax(where(block.flags[0], numbers + 1, 0));
          return std::tuple{std::move(block.totals), std::move(block.rows), code};
        };
        const auto [totals, rows, code] = checkpoint(compute)();
        for (std::size_t k = 0; k < totals.size(); ++k) state.first[k] = state.first[k] + totals[k];
        return std::pair{std::pair{state.first, maximum(state.second, code)}, rows};
      };
      Tensor table = rows_.table_;
      if (table.defined())
        table = reshape(table[slice(first, first + blocks * length)], {blocks, length, table.size(1)});
      Tensor rows;
      std::tie(carry, rows) =
          scan(step, carry, std::pair{first + length * arange(blocks, i64, device_), table});
      if (rows.defined()) parts.push_back(flatten(rows, 0, 1));
    };
    const std::int64_t length = block_rows(), blocks = rows_.count_ / length, rest = rows_.count_ % length;
    if (blocks > 0) run(0, blocks, length);
    if (rest > 0) run(blocks * length, 1, rest);
    if (std::ssize(data_.outputs) > data_.output_count) bridge::require_zero(carry.second, guard_failure());
    return {std::move(carry.first), parts.empty() ? no_results({0, data_.output_count}) : concat(parts)};
  }

  Tensor no_results(const Shape& shape) const { return zeros(shape, result_type_, device_); }

 private:
  bool is_constant(Id id) const { return data_.steps[id].kind == scalar::Step::Kind::constant; }
  bool is_column(Id id) const {
    return data_.steps[id].kind == scalar::Step::Kind::input &&
           data_.steps[id].operands[0] >= parameter_count_;
  }

  Mask shared_steps() const {
    Mask is_shared(data_.steps.size());
    for (Id id = 0; id < data_.steps.size(); ++id) {
      const scalar::Step& step = data_.steps[id];
      is_shared[id] = !is_column(id) && std::all_of(step.operands.begin(), step.operands.begin() + step.arity,
                                                    [&](Id operand) { return is_shared[operand]; });
    }
    return is_shared;
  }

  Tensor constant(Id id) const { return bridge::constant_of(data_.steps[id], data_.constants, precision_); }

  Tensor as_input(Id id, const Tensor& x) const {
    const scalar::Step& step = data_.steps[id];
    if (step.type == scalar::Step::Type::complex) return cast(x, complex_type(precision_));
    if (is_complex(x.dtype()))
      fail(ErrorKind::type, "input {} was recorded as real, but is {}.", step.operands[0], x.dtype());
    return cast(x, precision_);
  }

  std::int64_t block_rows() const {
    const std::int64_t bytes = device_ == cpu
                                   ? std::min(thread_count() * block_bytes_per_thread, most_block_bytes)
                                   : most_block_bytes;
    const std::uint64_t fitting = bytes / ((per_row_.size() + data_.input_count) * size_of(result_type_));
    return std::max(static_cast<std::int64_t>(std::bit_floor(fitting)), fewest_block_rows);
  }

  const Data& data_;
  const Rows& rows_;
  std::int64_t parameter_count_;
  Device device_;
  Formula per_row_;
  Ids shared_;
  DType precision_, result_type_;
};

Bulk::Bulk(std::span<const scalar::Step> steps, std::vector<double> constants, std::span<const Id> outputs)
    : identity_(detail::new_identity()) {
  if (outputs.empty()) fail(ErrorKind::value, "Bulk: the recording has no output.");
  Data data{{steps.begin(), steps.end()},
            std::move(constants),
            {outputs.begin(), outputs.end()},
            std::ranges::count(steps, scalar::Step::Kind::input, &scalar::Step::kind),
            std::ssize(outputs)};
  const auto logic = [&](Function function, std::uint8_t arity, Id a, Id b = 0) {
    data.steps.push_back({scalar::Step::Kind::call, scalar::Step::Type::boolean, function, arity, {a, b}});
    return static_cast<Id>(data.steps.size() - 1);
  };
  std::optional<Id> any_fails;
  for (const scalar::Step& step : steps) {
    if (step.kind != scalar::Step::Kind::guard) continue;
    const Id fails =
        step.operands[1] != 0 ? logic(Function::logical_not, 1, step.operands[0]) : step.operands[0];
    any_fails = any_fails ? logic(Function::logical_or, 2, *any_fails, fails) : fails;
  }
  if (any_fails) data.outputs.push_back(*any_fails);
  data_ = std::make_shared<const Data>(std::move(data));
}

Tensor Bulk::operator()(const Tensor& parameters, const Rows& rows, Caller caller) const {
  const CallScope scope("Bulk", caller);
  const Call call(*data_, parameters, rows);
  const Tensors shared = call.shared_values(parameters);
  const auto body = [&](const Tensor& block) {
    Tensors results = call.outputs(shared, block);
    return Call::Block{.rows = call.stacked(results), .flags = results};
  };
  return call.over_blocks({}, body).rows;
}

Tensor Bulk::mean(const Tensor& parameters, const Rows& rows, Caller caller) const {
  const CallScope scope("Bulk::mean", caller);
  const Call call(*data_, parameters, rows);
  const Tensors shared = call.shared_values(parameters);
  const auto body = [&](const Tensor& block) {
    Tensors results = call.sums(shared, block);
    return Call::Block{.totals = {call.stacked(results)}, .flags = results};
  };
  return call.over_blocks({call.no_results({data_->output_count})}, body).totals[0] / rows.count();
}

std::pair<Tensor, Tensor> Bulk::mean_and_gradient(const Tensor& parameters, const Rows& rows, int output,
                                                  Caller caller) const {
  const CallScope scope("Bulk::mean_and_gradient", caller);
  if (output < 0 || output >= data_->output_count)
    fail(ErrorKind::index, "there is no output {} among the recording's {}.", output, data_->output_count);
  if (!is_inexact(parameters.dtype()))
    fail(ErrorKind::type, "the parameters must be floating-point or complex, not {}.", parameters.spec());
  const Call call(*data_, parameters, rows);
  Recorded sharing([&](const Tensors& inputs) { return call.shared_values(inputs[0]); }, {&parameters, 1},
                   {true});
  const Tensors& shared = sharing.results;
  Mask is_variable;
  for (const Tensor& value : shared) is_variable.push_back(is_inexact(value.dtype()) && value.rank() > 0);
  const Tensors variables = pick(shared, is_variable);

  const auto body = [&](const Tensor& block) {
    Recorded summing([&](const Tensors& inputs) { return call.sums(inputs, block); }, shared, is_variable);
    Tensors results = summing.results, cotangents(results.size());
    cotangents[output] = repeated(1, results[output].spec());
    Tensors totals = pick(summing.pull_back(cotangents), is_variable);
    for (std::size_t k = 0; k < totals.size(); ++k) totals[k] = or_zeros(totals[k], variables[k].spec());
    totals.push_back(call.stacked(results));
    return Call::Block{.totals = std::move(totals), .flags = results};
  };
  Tensors zeros;
  for (const Tensor& variable : variables) zeros.push_back(repeated(0, variable.spec()));
  zeros.push_back(call.no_results({data_->output_count}));
  const Tensors totals = call.over_blocks(zeros, body).totals;
  const Tensor gradient = or_zeros(sharing.pull_back(placed(totals, is_variable))[0], parameters.spec());
  return {totals.back() / rows.count(), gradient / rows.count()};
}

}  // namespace wengert
