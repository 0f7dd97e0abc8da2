#pragma once

// The numbers on which `record` calls a function, and the recorder that they write to.

#include "wengert/scalar/kernels.h"
#include "wengert/scalar/memory.h"

namespace wengert::scalar {

template <class T>
class [[gnu::visibility("default")]] Recorder;
template <class T>
class Recording;
template <class T>
struct Traced;
template <class T>
struct Condition;

/// A comparison of Traced numbers. `where` and `logical_and` record it as a value. Turning it into a `bool`,
/// as `if`, `?:` and `&&` do, records a guard.
template <class T>
struct Condition : unqualified::Layer {
  using Primal = bool;
  using Level = Recorder<T>;
  static constexpr bool wraps_anything = false;

  Condition(bool primal = false, std::uint64_t slot = 0) : primal(primal), slot(slot) {}

  operator bool() const {
    pin();
    return primal;
  }
  Condition operator!() const { return logical_not(*this); }

  bool is_constant() const { return slot == 0; }
  void pin() const {
    if (slot != 0) Level::guard(slot, primal);
  }
  static auto apply(const auto& function, const auto&... operands) {
    return Level::call(function, operands...);
  }

  bool primal;
  std::uint64_t slot;
};

template <class T>
struct detail::PlainOf<Condition<T>> : detail::PlainOf<T> {};

/// A number whose operations go to the thread's current Recorder. One made from a plain number is a constant.
template <class T>
struct Traced : unqualified::Layer {
  static_assert(Number<T>, "Traced<T> needs a T that is a scalar::Number");

  using Primal = T;
  using Level = Recorder<detail::Real<T>>;
  template <class U>
  using On = Traced<U>;
  static constexpr bool wraps_anything = false;

  Traced() : primal(0) {}
  Traced(const T& primal, std::uint64_t slot) : primal(primal), slot(slot) {}

  template <class X>
  requires(!detail::holds<X, Level> && detail::Lifts<X, T>) Traced(const X& constant)
      : primal(detail::convert<T>(constant)) {}

  template <std::same_as<detail::Real<T>> Part>
  requires Complex<T> Traced(const Traced<Part>& x) : Traced(make_complex(x, 0)) {}

  /// 1 or 0.
  explicit Traced(const Condition<detail::Real<T>>& condition) : Traced(where(condition, T(1), T(0))) {}

  /// Truncates, and guards the result.
  template <std::integral Integer>
  explicit operator Integer() const {
    if constexpr (std::is_same_v<Integer, bool>) {
      return *this != 0;
    } else {
      return static_cast<Integer>(value(trunc(*this)));
    }
  }

  bool is_constant() const { return slot == 0; }
  /// Guards that a replay gives this number the same value.
  void pin() const { logical_or(equal(*this, primal), logical_and(isnan(*this), isnan(primal))).pin(); }
  static auto apply(const auto& function, const auto&... operands) {
    return Level::call(function, operands...);
  }

  T primal;
  std::uint64_t slot = 0;  ///< The recorder's base plus the index of the step, or 0 for a constant.
};

/// Records the Traced numbers of this thread while it lives. `T` is real. `record` is the usual way to use
/// one.
///
///     Recorder<double> recorder;
///     Traced<double> x = recorder.input(2.0);
///     Traced<std::complex<double>> z = recorder.input(std::complex(0.0, 1.0));
///     recorder.output(x * z);
///     recorder.output(x > 1);
///     Recording<double> recording = recorder.finish();
template <class T>
class [[gnu::visibility("default")]] Recorder : public detail::Current<Recorder<T>> {
 public:
  explicit Recorder(std::size_t limit = memory_limit()) : limit_(limit) {}

  /// The next input, which is a `T` or a complex number of them.
  template <class X>
  Traced<X> input(const X& value) {
    static_assert(std::is_same_v<detail::Real<X>, T>, "A Recorder<T> takes a T, or a complex number of them");
    require_open();
    return {value, append({Step::Kind::input, type_of<X>, {}, 0, {trace_.inputs++}})};
  }

  /// The next output: a Traced, a Condition or a constant.
  template <class Y>
  void output(const Y& y) {
    static_assert(!Layered<Y> || detail::At<Y, Recorder> || detail::Lifts<Y, T>,
                  "A recorded function cannot return the numbers of an enclosing derivative");
    require_open();
    if constexpr (detail::Boolean<Y> || Complex<Y>) {
      using Value = std::remove_cvref_t<decltype(detail::primal_at<Recorder>(y))>;
      trace_.outputs.push_back(step_of<Value>(y));
    } else {
      trace_.outputs.push_back(step_of<T>(y));
    }
  }

  /// Ends the recording.
  Recording<T> finish() {
    require_open();
    is_finished_ = true;
    return Recording<T>(std::move(trace_));
  }

  // The rest serves Traced and Condition.

  static void guard(std::uint64_t slot, bool outcome) {
    owner_of(slot).append(
        {Step::Kind::guard, Step::Type::boolean, {}, 1, {static_cast<std::uint32_t>(slot), outcome}});
  }

  template <class Row, Function id, class... Operands>
  static auto call(PointwiseFunction<Row, id> function, const Operands&... operands) {
    if constexpr (id == Function::pow) {
      if (auto squared = as_square(operands...); squared.slot != 0) return squared;
    }
    return call(function, std::make_integer_sequence<int, Row::arity>(), operands...);
  }

 private:
  template <class X>
  static constexpr Step::Type type_of = detail::Boolean<X> ? Step::Type::boolean
                                        : Complex<X>       ? Step::Type::complex
                                                           : Step::Type::real;

  template <class... Operands>
  struct Common {
    using Type = T;
  };
  template <class A, class... Rest>
  struct Common<A, Rest...> : Common<Rest...> {};
  template <Complex A, class... Rest>
  struct Common<A, Rest...> {
    using Type = std::remove_cvref_t<decltype(detail::primal_at<Recorder>(std::declval<A>()))>;
  };

  template <class Row, Function id, int... position, class... Operands>
  static auto call(PointwiseFunction<Row, id> function, std::integer_sequence<int, position...> /*all*/,
                   const Operands&... operands) {
    using Working = typename Common<Operands...>::Type;
    auto result = function(
        detail::convert<detail::OperandOf<Row, position, Working>>(detail::primal_at<Recorder>(operands))...);
    using Result = decltype(result);
    static_assert(
        (((!Layered<Operands> || detail::At<Operands, Recorder> || detail::Lifts<Operands, Working>)&&...)),
        "A recording cannot hold the Vars of an enclosing derivative");
    static_assert(detail::Boolean<Result> || std::is_same_v<detail::Real<Result>, T>,
                  "The result does not fit the recording's number type: record at a floating-point point");
    std::uint64_t slot = 0;
    if (const std::uint64_t any = (slot_of(operands) | ...); any != 0) {
      Recorder& recorder = owner_of(any);
      recorder.trace_.kernels.template add<Row, id, Working>();
      slot = recorder.append(
          {Step::Kind::call,
           type_of<Result>,
           id,
           Row::arity,
           {recorder.template step_of<detail::OperandOf<Row, position, Working>>(operands)...}});
    }
    if constexpr (detail::Boolean<Result>) {
      return Condition<T>(result, slot);
    } else {
      return Traced<Result>(result, slot);
    }
  }

  /// `pow(base, 2)` as `square(base)`, which a compiler would see too. Anything else gives a constant.
  template <class Base, class Exponent>
  static Traced<typename Common<Base, Exponent>::Type> as_square(const Base& base, const Exponent& exponent) {
    if constexpr (std::is_same_v<Base, Traced<T>> && std::is_floating_point_v<Exponent>) {
      if (exponent == 2) return square(base);
    }
    return {};
  }

  template <class X>
  static std::uint64_t slot_of(const X& x) {
    if constexpr (detail::At<X, Recorder>) {
      if (x.slot != 0) owner_of(x.slot);
      return x.slot;
    } else {
      return 0;
    }
  }

  static Recorder& owner_of(std::uint64_t slot) {
    if (!Recorder::owns(slot) || Recorder::get()->is_finished_) detail::fail_stray_traced();
    return *Recorder::get();
  }

  /// The step that holds `x` as a `Wanted`.
  template <class Wanted, class X>
  std::uint32_t step_of(const X& x) {
    if constexpr (detail::At<X, Recorder>) {
      if (slot_of(x) == 0) return step_of<Wanted>(x.primal);
      if constexpr (type_of<X> == type_of<Wanted>) {
        return static_cast<std::uint32_t>(x.slot);
      } else {
        return step_of<Wanted>(Traced<Wanted>(x));
      }
    } else if constexpr (detail::Boolean<Wanted>) {
      return step_of<Wanted>(not_equal(constant(T(x ? 1 : 0)), 0));
    } else if constexpr (Complex<Wanted>) {
      const auto number = detail::convert<Wanted>(x);
      return static_cast<std::uint32_t>(make_complex(constant(real(number)), imag(number)).slot);
    } else {
      return static_cast<std::uint32_t>(constant(detail::convert<T>(x)).slot);
    }
  }

  Traced<T> constant(const T& value) {
    // Loops repeat their few constants, so a small table of recent ones finds most.
    std::uint32_t* recent = nullptr;
    if constexpr (std::is_same_v<T, double> || std::is_same_v<T, float>) {
      std::uint64_t bits = 0;
      __builtin_memcpy(&bits, &value, sizeof(T));
      recent = &recent_constants_[bits * 0x9E3779B97F4A7C15 >> 56];
      if (*recent != 0) {
        const T& known = trace_.constants[trace_.steps[*recent - 1].operands[0]];
        if (__builtin_memcmp(&known, &value, sizeof(T)) == 0) return {value, Recorder::base() + *recent - 1};
      }
    }
    const auto index = static_cast<std::uint32_t>(trace_.constants.size());
    const std::uint64_t slot = append({Step::Kind::constant, Step::Type::real, {}, 0, {index}});
    trace_.constants.push_back(value);
    if (recent != nullptr) *recent = static_cast<std::uint32_t>(slot) + 1;
    return {value, slot};
  }

  std::uint64_t append(const Step& step) {
    // The step, its instruction, and its value and adjoint in a replay.
    constexpr std::size_t step_bytes = 2 * sizeof(Step) + 2 * sizeof(T);
    const std::size_t index = trace_.steps.size();
    if ((index + 1) * step_bytes > limit_ || index >= INT32_MAX / 4) detail::fail_limit(index * step_bytes);
    trace_.steps.push_back(step);
    return Recorder::base() + index;
  }

  void require_open() const {
    if (!this->is_current() || is_finished_) detail::fail_stray_traced();
  }

  detail::Trace<T> trace_;
  std::array<std::uint32_t, 256> recent_constants_ = {};  ///< Their steps, plus one.
  std::size_t limit_;
  bool is_finished_ = false;
};

}  // namespace wengert::scalar
