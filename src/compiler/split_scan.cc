#include "compiler/split_scan.h"

#include <algorithm>
#include <set>

#include "compiler/options.h"
#include "compiler/split.h"

namespace wengert {
namespace {

using Place = Operand::Place;
using Share = SplitScan::Share;

// With fewer, a matrix product waits for its weights.
constexpr std::int64_t fewest_rows_on_a_thread = 4;
// Starting the threads costs about as much as this many small kernels.
constexpr std::int64_t fewest_kernel_calls = 32;

bool is_linear(const Step& step) {
  const Loop* loop = std::get_if<Loop>(&step.work);
  return loop != nullptr &&
         std::ranges::none_of(loop->results,
                              [](const auto& result) { return result.reduction.has_value(); }) &&
         std::ranges::all_of(loop->body, [](const Instruction& line) {
           return line.kind == Instruction::Kind::load ||
                  (line.kind == Instruction::Kind::compute &&
                   (line.opcode == Opcode::add || line.opcode == Opcode::subtract ||
                    line.opcode == Opcode::negative));
         });
}

/// Finds how the threads share each buffer, and how each step is split, if the batch has `rows`.
class Sharing {
 public:
  Sharing(const Schedule& body, const prim::Control& scan, std::int64_t rows)
      : body_(body), scan_(scan), rows_(rows), splits_(body.plan.steps.size()) {
    for (int index = 0; index < scan.carried; ++index) {
      const Shape& shape = body.plan.inputs[index].layout.shape;
      carried_.push_back(!shape.empty() && shape[0] == rows ? Share::rows : Share::copy);
    }
  }

  bool find() {
    // The first pass may learn that a carried value is a running sum, and the second must then confirm all.
    for (int pass = 0; pass < 2; ++pass) {
      const std::vector<Share> assumed = carried_;
      written_.clear();
      bool fits = true;
      for (std::size_t index = 0; index < splits_.size(); ++index)
        fits &= place(body_.plan.steps[index], splits_[index]);
      if (carried_ == assumed) return fits && outputs_agree();
    }
    return false;
  }

  Share share_of(const Operand& operand) const {
    if (operand.place == Place::input && operand.index < scan_.carried) return carried_[operand.index];
    const auto found = written_.find(operand.buffer());
    return found == written_.end() ? Share::copy : found->second;
  }

  /// Whether the steps that every thread does whole are a small part of the work, going by their results.
  bool shares_most_work() const {
    double all = 0, repeated = 0;
    for (std::size_t index = 0; index < splits_.size(); ++index) {
      const Step& step = body_.plan.steps[index];
      for (const Operand& output : step.outputs) {
        all += static_cast<double>(output.layout.bytes());
        if (!splits_[index] && share_of(output) == Share::copy)
          repeated += static_cast<double>(output.layout.bytes());
      }
    }
    return repeated <= all / 4;
  }

  /// What every thread reads at every step.
  std::int64_t bytes_for_all() const {
    std::unordered_map<std::int64_t, std::int64_t> bytes;
    for (std::size_t index = 0; index < splits_.size(); ++index) {
      const Step& step = body_.plan.steps[index];
      for (std::size_t k = 0; k < step.inputs.size(); ++k) {
        if (!splits_[index] || splits_[index]->axes[k] == Split::whole)
          bytes[step.inputs[k].buffer()] = distinct_bytes(step.inputs[k]);
      }
    }
    std::int64_t total = 0;
    for (const auto& [buffer, each] : bytes) total += each;
    return total;
  }

  Plan body_for(std::int64_t first_row, std::int64_t rows) const {
    Schedule part = body_;
    for (int index = 0; index < std::ssize(part.intermediate_bytes); ++index) {
      if (share_of({Place::arena, index}) == Share::rows) (part.intermediate_bytes[index] /= rows_) *= rows;
    }
    for (std::size_t index = 0; index < splits_.size(); ++index) {
      if (!splits_[index]) continue;
      const Split& split = *splits_[index];
      for_each_split_operand(part.plan.steps[index], split,
                             [&](Operand& operand, int axis, bool /*is_output*/) {
                               if (operand.place != Place::arena || share_of(operand) != Share::rows)
                                 operand.offset += first_row * bytes_per_row(operand, axis, rows_);
                             });
      shorten(part.plan.steps[index], split, split.length / rows_ * rows);
    }
    return assign_memory(std::move(part));
  }

 private:
  bool outputs_agree() const {
    for (int index = 0; index < std::ssize(body_.plan.outputs); ++index) {
      const Share share = share_of({Place::output, index});
      if (index < scan_.carried ? share != carried_[index] : share == Share::term) return false;
    }
    return true;
  }

  bool reads(const Step& step, Share share) const {
    return std::ranges::any_of(step.inputs, [&](const Operand& input) { return share_of(input) == share; });
  }

  bool write(const Operand& output, Share share) {
    const DType dtype = output.layout.dtype;
    return written_.try_emplace(output.buffer(), share).first->second == share &&
           (share != Share::term || dtype == f32 || dtype == f64);
  }

  bool write_all(const Step& step, Share share) {
    return std::ranges::all_of(step.outputs, [&](const Operand& output) { return write(output, share); });
  }

  bool place(const Step& step, std::optional<Split>& chosen) {
    chosen.reset();
    const Op* op = std::get_if<Op>(&step.work);
    if (op != nullptr && is_opaque(*op)) return false;
    if (reads(step, Share::term)) return add_up_terms(step);

    const bool must_split = reads(step, Share::rows);
    // Whatever is the same for all rows is best made by each thread, for any later step to use.
    const bool may_split =
        must_split ||
        std::ranges::any_of(step.inputs,
                            [&](const Operand& input) {
                              return input.place == Place::input && scan_.is_sliced(input.index);
                            }) ||
        std::ranges::any_of(step.outputs, [&](const Operand& output) {
          return output.place == Place::output || output.layout.bytes() < body_.bytes_of(output);
        });
    for (Split& split : may_split ? splits_of(step) : std::vector<Split>()) {
      if (!fits(step, split, must_split)) continue;
      bool agrees = true;
      for_each_split_operand(step, split, [&](const Operand& operand, int axis, bool is_output) {
        if (is_output) agrees &= write(operand, axis == Split::whole ? Share::term : Share::rows);
      });
      chosen = std::move(split);
      return agrees;
    }
    return !must_split && write_all(step, Share::copy);
  }

  // A sum of the threads' terms goes through a linear step as each of them does.
  bool add_up_terms(const Step& step) {
    for (const Operand& input : step.inputs) {
      if (input.place == Place::input && input.index < scan_.carried) carried_[input.index] = Share::term;
    }
    return write_all(step, Share::term) && is_linear(step) && !reads(step, Share::rows) &&
           !reads(step, Share::copy);
  }

  bool fits(const Step& step, const Split& split, bool may_sum) const {
    bool fits = split.length % rows_ == 0;
    for_each_split_operand(step, split, [&](const Operand& operand, int axis, bool is_output) {
      if (!is_output && share_of(operand) != Share::rows) return;
      fits = fits && (axis == Split::whole ? is_output && may_sum
                                           : is_banded(operand, axis, body_.bytes_of(operand)));
    });
    return fits;
  }

  const Schedule& body_;
  const prim::Control& scan_;
  std::int64_t rows_;
  std::vector<Share> carried_;
  std::unordered_map<std::int64_t, Share> written_;
  std::vector<std::optional<Split>> splits_;  // None for a step that every thread does whole.
};

}  // namespace

std::optional<SplitScan> split_scan(const Schedule& body, const prim::Control& scan, const Machine& machine) {
  const bool is_forced = compiler_options().forced_tile_rows > 0;
  if (!compiler_options().split_scan ||
      (!is_forced && scan.length * std::ssize(body.plan.steps) < fewest_kernel_calls))
    return std::nullopt;
  std::set<std::int64_t> lengths;
  for (int index = 0; index < scan.carried; ++index) {
    if (const Shape& shape = body.plan.inputs[index].layout.shape; !shape.empty()) lengths.insert(shape[0]);
  }
  for (const std::int64_t rows : lengths) {
    const std::int64_t parts =
        std::min<std::int64_t>(machine.threads, is_forced ? rows : rows / fewest_rows_on_a_thread);
    Sharing sharing(body, scan, rows);
    // Weights that overflow a core's cache are better shared out than read by all.
    if (parts < 2 || !sharing.find() || !sharing.shares_most_work() ||
        sharing.bytes_for_all() > machine.cache_bytes)
      continue;
    SplitScan split;
    for (int index = 0; index < std::ssize(body.plan.outputs); ++index)
      split.outputs.push_back(sharing.share_of({Place::output, index}));
    if (std::count(split.outputs.begin(), split.outputs.begin() + scan.carried, Share::rows) == 0) continue;
    for (std::int64_t part = 0; part < parts; ++part) {
      const std::int64_t first = rows * part / parts;
      split.bodies.push_back(sharing.body_for(first, rows * (part + 1) / parts - first));
    }
    return split;
  }
  return std::nullopt;
}

}  // namespace wengert
