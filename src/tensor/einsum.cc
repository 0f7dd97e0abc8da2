#include "wengert/tensor/einsum.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensor/reduction.h"
#include "tensor/subscripts.h"
#include "wengert/tensor/matrices.h"
#include "wengert/tensor/pointwise.h"
#include "wengert/tensor/products.h"
#include "wengert/tensor/rearrange.h"

namespace wengert {
namespace {

/// One bit for each label.
using LabelSet = std::uint64_t;
static_assert(Equation::label_count <= 64);

bool has(LabelSet set, std::int64_t label) { return ((set >> label) & 1) != 0; }

LabelSet set_of(const Dims& labels) {
  LabelSet set = 0;
  for (const std::int64_t label : labels) set |= LabelSet{1} << label;
  return set;
}

Dims among(const Dims& labels, LabelSet set) {
  Dims chosen;
  for (const std::int64_t label : labels) {
    if (has(set, label)) chosen.push_back(label);
  }
  return chosen;
}

Dims joined(Dims first, const Dims& second) {
  for (const std::int64_t value : second) first.push_back(value);
  return first;
}

/// A tensor with a label on each axis.
struct Term {
  Tensor value;
  Dims labels;

  /// The first axis that has `label`.
  int axis_of(std::int64_t label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }

  Dims axes_of(Dims some) const {
    for (std::int64_t& label : some) label = axis_of(label);
    return some;
  }

  Tensor arranged(const Dims& order) const { return transpose(value, axes_of(order)); }
};

Term with_diagonals_taken(const Term& term) {
  for (int second = 0; second < term.labels.size(); ++second) {
    const std::int64_t label = term.labels[second];
    const int first = term.axis_of(label);
    if (first == second) continue;
    if (term.value.size(first) != term.value.size(second)) {
      fail(ErrorKind::shape, "{} is repeated on axes of {} that differ in length.", Equation::describe(label),
           term.value.spec());
    }
    const AxisOrder others = row_major_order(term.labels.size()).without(second).without(first);
    return with_diagonals_taken({diagonal(transpose(term.value, joined(others, {first, second}))),
                                 joined(term.labels.without(second).without(first), {label})});
  }
  return term;
}

class Contraction {
 public:
  Contraction(const Equation& equation, const Tensors& operands) : output_(equation.output) {
    lengths_.fill(1);
    for (std::size_t index = 0; index < operands.size(); ++index)
      note_lengths(terms_.emplace_back(with_diagonals_taken({operands[index], equation.inputs[index]})));
    for (Term& term : terms_) drop_broadcast_axes(term);
    for (int index = 0; index < std::ssize(terms_); ++index)
      sum_away(terms_[index], needed_besides(index, index));
  }

  Tensor run() && {
    while (terms_.size() > 1) {
      const auto [first, second] = best_pair();
      terms_[first] = product(terms_[first], terms_[second], needed_besides(first, second));
      terms_.erase(terms_.begin() + second);
    }
    return terms_[0].arranged(output_);
  }

 private:
  void note_lengths(const Term& term) {
    for (const std::int64_t label : term.labels) {
      const std::int64_t length = term.value.size(term.axis_of(label));
      if (lengths_[label] == 1) lengths_[label] = length;
      if (length == 1 || length == lengths_[label]) continue;
      fail(ErrorKind::shape, "{} has length {} in {}, but {} in an earlier operand.",
           Equation::describe(label), length, term.value.spec(), lengths_[label]);
    }
  }

  void drop_broadcast_axes(Term& term) const {
    for (int axis = term.labels.size() - 1; axis >= 0; --axis) {
      if (term.value.size(axis) != lengths_[term.labels[axis]])
        term = {squeeze(term.value, axis), term.labels.without(axis)};
    }
  }

  static void sum_away(Term& term, LabelSet kept) {
    const Dims axes = term.axes_of(among(term.labels, ~kept));
    if (!axes.empty()) term = {sum(term.value, axes), among(term.labels, kept)};
  }

  // The labels of the result, and of every term but these.
  LabelSet needed_besides(int first, int second) const {
    LabelSet needed = set_of(output_);
    for (int index = 0; index < std::ssize(terms_); ++index) {
      if (index != first && index != second) needed |= set_of(terms_[index].labels);
    }
    return needed;
  }

  double size_of(LabelSet set) const {
    double size = 1;
    for (; set != 0; set &= set - 1) size *= static_cast<double>(lengths_[std::countr_zero(set)]);
    return size;
  }

  // The pair whose product is smallest beside what it replaces. Outer products are left to the end.
  std::pair<int, int> best_pair() const {
    std::optional<std::tuple<bool, double, int, int>> best;
    for (int second = 1; second < std::ssize(terms_); ++second) {
      for (int first = 0; first < second; ++first) {
        const LabelSet a = set_of(terms_[first].labels), b = set_of(terms_[second].labels);
        const double growth = size_of((a | b) & needed_besides(first, second)) - size_of(a) - size_of(b);
        const std::tuple candidate{(a & b) == 0, growth, first, second};
        if (!best || candidate < *best) best = candidate;
      }
    }
    return {std::get<2>(*best), std::get<3>(*best)};
  }

  Shape shape_of(Dims labels) const {
    for (std::int64_t& label : labels) label = lengths_[label];
    return labels;
  }

  Term product(const Term& a, const Term& b, LabelSet kept) const {
    const LabelSet shared = set_of(a.labels) & set_of(b.labels);
    const Dims batch = among(a.labels, shared & kept), inner = among(a.labels, shared & ~kept);
    const Dims rows = among(a.labels, ~shared), columns = among(b.labels, ~shared);
    const auto as_matrices = [&](const Term& term, const Dims& down, const Dims& across) {
      return reshape(
          term.arranged(joined(joined(batch, down), across)),
          joined(shape_of(batch), {element_count(shape_of(down)), element_count(shape_of(across))}));
    };
    const Tensor left = as_matrices(a, rows, inner), right = as_matrices(b, inner, columns);
    const Dims labels = joined(joined(batch, rows), columns);
    return {reshape(inner.empty() ? left * right : matmul(left, right), shape_of(labels)), labels};
  }

  std::vector<Term> terms_;
  Dims output_;
  std::array<std::int64_t, Equation::label_count> lengths_;
};

}  // namespace

Tensor einsum(Subscripts subscripts, const std::vector<Tensor>& operands) {
  CallScope scope("einsum", subscripts.caller);
  const Equation equation(subscripts.text, operands);
  Tensors converted = promoted(operands);
  const DType dtype = converted[0].dtype();
  for (Tensor& operand : converted) operand = accumulable(operand);
  return cast(Contraction(equation, converted).run(), dtype);
}

}  // namespace wengert
