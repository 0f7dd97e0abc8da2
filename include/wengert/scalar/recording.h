#pragma once

// Recording a function once, to replay it at other inputs. scalar/steps.h describes the format.

#include <memory>

#include "wengert/scalar/derivatives.h"
#include "wengert/scalar/replay.h"
#include "wengert/scalar/traced.h"

namespace wengert::scalar {
namespace detail {

/// A call of a recording on any kind of number. A complex `U` also holds the real values, and any `U` the
/// booleans.
template <class U>
U replay_call(const Step& step, [[maybe_unused]] bool is_complex, const std::vector<U>& values) {
  return visit_function(step.function, [&]<class Row, Function id>(PointwiseFunction<Row, id> function) -> U {
    const auto call = [&]<std::size_t... i>(const auto& read, std::index_sequence<i...> /*positions*/)->U {
      const auto result = function(read(values[step.operands[i]])...);
      if constexpr (std::is_same_v<decltype(result), const U>) {
        return result;
      } else {
        return convert<U>(result);
      }
    };
    [[maybe_unused]] const auto whole = [](const U& x) -> const U& { return x; };
    constexpr auto positions = std::make_index_sequence<Row::arity>();
    if constexpr (Operand<U> && Row::integers == table::Integers::required) {
      fail_with(ErrorKind::type, "replay: a function of integers needs a tensor.");
    } else if constexpr (Operand<U> && Complex<U>) {
      if constexpr (Row::takes_complex && Row::integers != table::Integers::made_boolean) {
        if (is_complex) return call(whole, positions);
      }
      return call(real, positions);
    } else if constexpr (Operand<U> && Row::yields == table::Yields::complex) {
      fail_with(ErrorKind::type, "replay: the recording has complex steps. Replay it on complex numbers.");
    } else {
      return call(whole, positions);
    }
  });
}

}  // namespace detail

/// The operations that a function performed. It is immutable and cheap to copy, and any number of threads may
/// use it at once. `T` is real, even where inputs or outputs are complex.
///
/// Each function of `x` throws Error if `x` has the wrong length, or if the C++ code would branch otherwise
/// at `x`.
template <class T>
class Recording {
 public:
  explicit Recording(detail::Trace<T> trace)
      : data_(std::make_shared<const detail::Recorded<T>>(std::move(trace))) {}
  // A move would leave an empty one behind.
  Recording(const Recording&) = default;
  Recording& operator=(const Recording&) = default;

  std::size_t input_count() const { return data_->trace.inputs; }
  std::size_t output_count() const { return outputs().size(); }
  std::span<const Step> steps() const { return data_->trace.steps; }
  std::span<const T> constants() const { return data_->trace.constants; }
  std::span<const std::uint32_t> outputs() const { return data_->trace.outputs; }

  /// Whether every guard holds at `x`.
  template <Vector X>
  bool holds_at(const X& x, Caller caller = {}) const {
    return Forward(*data_, x, {"holds_at", caller}).holds();
  }

  /// The one output, as a number of the type of `x[0]`.
  template <Vector X>
  auto value(const X& x, Caller caller = {}) const {
    return Forward(*data_, x, with_one_output({"value", caller})).template output<detail::ElementOf<X>>(0);
  }

  /// Every output.
  template <Vector X>
  auto values(const X& x, Caller caller = {}) const {
    return detail::Family<X>::any_length(
        Forward(*data_, x, {"values", caller}).template outputs<detail::ElementOf<X>>());
  }

  /// The gradient of the one output.
  template <Vector X>
  auto gradient(const X& x, Caller caller = {}) const {
    Reversible run(*data_, x, with_one_output({"gradient", caller}));
    return detail::Family<X>::vector(run.template gradient<detail::ElementOf<X>>(0, T(1)));
  }

  template <Vector X>
  auto value_and_gradient(const X& x, Caller caller = {}) const {
    Reversible run(*data_, x, with_one_output({"value_and_gradient", caller}));
    return std::pair{run.template output<detail::ElementOf<X>>(0),
                     detail::Family<X>::vector(run.template gradient<detail::ElementOf<X>>(0, T(1)))};
  }

  /// The gradient of the sum of the outputs times `cotangents`.
  template <Vector X, Vector Cotangents>
  auto pull_back(const X& x, const Cotangents& cotangents, Caller caller = {}) const {
    const Site site{"pull_back", caller};
    detail::require_length(site, "cotangents", std::size(cotangents), output_count());
    Reversible run(*data_, x, site);
    return detail::Family<X>::vector(
        run.template pull_back<detail::ElementOf<X>>(cotangents, 0, output_count()));
  }

  /// It takes a reverse sweep for each output.
  template <Vector X>
  auto jacobian(const X& x, Caller caller = {}) const {
    using Element = detail::ElementOf<X>;
    Reversible run(*data_, x, {"jacobian", caller});
    Matrix<Element> result(run.template outputs<Element>().size(), input_count());
    for (std::size_t row = 0; row < result.rows(); ++row) {
      const std::vector<T> re = run.template gradient<T>(row, T(1));
      if constexpr (Complex<Element>) {
        const std::vector<T> im = run.template gradient<T>(row, detail::from_parts<Element>(T(0), T(1)));
        for (std::size_t col = 0; col < re.size(); ++col)
          result(row, col) = detail::from_parts<Element>(re[col], im[col]);
      } else {
        for (std::size_t col = 0; col < re.size(); ++col) result(row, col) = re[col];
      }
    }
    return detail::Family<X>::matrix(std::move(result));
  }

  template <Vector X>
  auto hessian(const X& x, Caller caller = {}) const {
    with_one_output({"hessian", caller});
    return scalar::hessian([&](const auto& inputs) { return (*this)(inputs, caller)[0]; }, x);
  }

  /// The outputs, as a std::vector, at numbers of any kind. So a recording is a function like any other, to
  /// differentiate or to record. The numbers must have every function of the table. Integers become
  /// numbers of the recorded type.
  template <Vector X>
  auto operator()(const X& x, Caller caller = {}) const {
    const auto inputs = detail::each(x, [](const auto& element) { return with_fractions(element); });
    using U = detail::ElementOf<decltype(inputs)>;
    const auto check = [&](const U& condition, bool outcome, std::size_t step) {
      if (static_cast<bool>(not_equal(condition, 0)) != outcome)
        detail::fail_guard({"replay", caller}, steps(), step);
    };
    return replay<U>(
        inputs, [](const T& constant) { return detail::convert<U>(constant); }, check, caller);
  }

  /// Walks the steps on any type that the table's functions take, such as Tensor, and returns the outputs.
  /// `lift(constant)` makes a `U`. Each guard calls `guard(condition, recorded_outcome, index_of_step)`, with
  /// a `U` that is zero or false where the condition fails. A value is dropped after its last use.
  template <class U>
  std::vector<U> replay(std::span<const U> inputs, const auto& lift, const auto& guard,
                        Caller caller = {}) const {
    detail::require_length({"replay", caller}, "inputs", inputs.size(), input_count());
    const std::span<const Step> all = steps();
    std::vector<std::uint32_t> last_use;
    if constexpr (!std::is_trivially_destructible_v<U>) last_use = detail::last_uses(all, outputs());
    std::vector<U> values(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Step& step = all[i];
      switch (step.kind) {
        case Step::Kind::input:
          values[i] = inputs[step.operands[0]];
          if constexpr (detail::Operand<U> && Complex<U>) {
            if (step.type != Step::Type::complex && not_equal(imag(values[i]), 0))
              detail::fail_complex_input({"replay", caller});
          }
          break;
        case Step::Kind::constant: values[i] = lift(constants()[step.operands[0]]); break;
        case Step::Kind::guard: guard(values[step.operands[0]], step.operands[1] != 0, i); break;
        case Step::Kind::call:
          values[i] = detail::replay_call(step, detail::has_complex_operands(all, step), values);
      }
      for (int k = 0; k < step.arity && !last_use.empty(); ++k) {
        if (last_use[step.operands[k]] == i) values[step.operands[k]] = U();
      }
    }
    std::vector<U> results;
    for (const std::uint32_t output : outputs()) results.push_back(values[output]);
    return results;
  }

 private:
  using Forward = detail::Replay<T, false>;
  using Reversible = detail::Replay<T, true>;

  template <class U>
  static auto with_fractions(const U& x) {
    if constexpr (std::numeric_limits<Plain<U>>::is_integer && !std::numeric_limits<T>::is_integer) {
      return multiply(x, T(1));
    } else {
      return x;
    }
  }

  Site with_one_output(const Site& site) const {
    detail::require_length(site, "output", output_count(), 1);
    return site;
  }

  std::shared_ptr<const detail::Recorded<T>> data_;
};

/// Calls `f` once, on a container like `x` of Traced numbers. `f` returns a number or a vector of them.
///
///     auto recording = record(f, x);
///     recording.gradient(other_x);
template <class F, Vector X = std::vector<double>>
auto record(F&& f, const X& x) {
  Recorder<detail::Real<detail::ElementOf<X>>> recorder;
  auto inputs = detail::Family<X>::vector(
      detail::each(x, [&](const detail::ElementOf<X>& element) { return recorder.input(element); }));
  for (const auto& output : detail::elements_of(detail::call_on_variables(f, inputs)))
    recorder.output(output);
  return recorder.finish();
}

}  // namespace wengert::scalar
