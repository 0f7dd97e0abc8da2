#pragma once

// The tape of partial derivatives that Vars write.

#include <memory>
#include <span>
#include <vector>

#include "wengert/scalar/memory.h"
#include "wengert/scalar/partials.h"

namespace wengert {

template <class T>
struct Var;

namespace scalar {

template <class T>
class [[gnu::visibility("default")]] Tape;

namespace detail {

/// A change of `scale` times that of a node.
template <class T>
struct Link {
  T scale = T(0);
  std::uint64_t slot = 0;  ///< The tape's base plus the node's index, or 0 for a constant.

  std::uint32_t index() const { return static_cast<std::uint32_t>(slot); }
  WG_INLINE friend Link operator+(const Link& a, const Link& b) { return Tape<T>::join(a, b); }
};

/// Its change is a weighted sum of those of two earlier nodes. Node 0 never changes, and is both operands of
/// a variable.
template <class T>
struct Node {
  T weights[2];
  std::uint32_t operands[2];
};

/// Adds the adjoint of each node in [first, last) to those of its operands, from the last down.
template <class T>
void sweep_back(const Node<T>* nodes, T* adjoints, std::uint32_t first, std::uint32_t last) {
  for (std::size_t i = last; i-- > first;) {
    const T adjoint = adjoints[i];
    const Node<T>& node = nodes[i];
    if constexpr (std::is_floating_point_v<T>) {
      if (is_ordinary(adjoint)) [[likely]] {
        const T left = node.weights[0] * adjoint, right = node.weights[1] * adjoint;
        adjoints[node.operands[0]] += left;
        adjoints[node.operands[1]] += right;
        continue;
      }
    }
    if (node.operands[0] == 0 || is_zero(adjoint)) continue;
    for (const int side : {0, 1}) {
      T& target = adjoints[node.operands[side]];
      target = total(target, times(node.weights[side], adjoint));
    }
  }
}

}  // namespace detail

/// Records the `Var<T>`s of this thread, from its construction until its end or until a newer Tape<T> begins.
/// `T` is real: a complex Var is `make_complex` of two variables.
///
///     Tape<double> tape;
///     Var<double> x = tape.variable(3), y = tape.variable(4);
///     tape.gradient(hypot(x, y));  // {0.6, 0.8}
template <class T>
class [[gnu::visibility("default")]] Tape : public detail::Current<Tape<T>> {
  using Link = detail::Link<T>;
  using Node = detail::Node<T>;

 public:
  /// An operation that would take the tape past `limit` bytes throws Error.
  explicit Tape(std::size_t limit = memory_limit()) : limit_(limit) { append({}, {}); }

  Var<T> variable(const T& value) {
    require_current();
    const Link link = append({}, {});
    if (link.index() == leading_) {
      ++leading_;
    } else {
      later_variables_.push_back(link.index());
    }
    return {value, link};
  }

  /// The derivatives of `output` in the variables, in the order of their making. It may be called many times.
  std::vector<T> gradient(const Var<T>& output) {
    const T one(1);
    return pull_back({&output, 1}, {&one, 1});
  }

  /// The gradient of the sum of `outputs[i] * cotangents[i]`.
  std::vector<T> pull_back(std::span<const Var<T>> outputs, std::span<const T> cotangents,
                           Caller caller = {}) {
    require_current();
    detail::require_length({"pull_back", caller}, "cotangents", cotangents.size(), outputs.size());
    detail::Scratch<T> scratch;
    T* const adjoints = detail::zeros_in(scratch, size_, T(0));
    for (std::size_t i = 0; i < outputs.size(); ++i) seed(adjoints, outputs[i].link, cotangents[i]);
    std::uint32_t last = size_;
    for (std::size_t i = outside_.size(); i-- > 0;) {
      const Outside& operation = outside_[i];
      detail::sweep_back(nodes_.data(), adjoints, operation.first + operation.outputs, last);
      reverse(operation, adjoints);
      last = operation.first;
    }
    detail::sweep_back(nodes_.data(), adjoints, leading_, last);
    std::vector<T> result(adjoints + 1, adjoints + leading_);
    for (const std::uint32_t index : later_variables_) result.push_back(adjoints[index]);
    return result;
  }

  /// Puts an operation that was computed elsewhere on the current tape, and returns `outputs` as Vars. If
  /// every input is a constant, so are they, and no tape is needed.
  ///
  /// Each reverse sweep that reaches it calls `reverse(output_cotangents, input_cotangents)`, with a
  /// `std::span<const T>` and a `std::span<T>` of zeros to fill. `reverse` may use tapes of its own.
  template <class Reverse>
  static std::vector<Var<T>> attach(std::span<const Var<T>> inputs, std::span<const T> outputs,
                                    Reverse reverse) {
    std::vector<Var<T>> results(outputs.begin(), outputs.end());
    std::vector<Link> links;
    bool is_constant = true;
    for (const Var<T>& input : inputs) {
      check(input.link);
      links.push_back(input.link);
      is_constant = is_constant && input.is_constant();
    }
    if (is_constant) return results;
    Tape& tape = *Tape::get();
    const std::uint32_t first = tape.size_;
    for (Var<T>& result : results) result.link = tape.append({}, {});
    tape.outside_bytes_ += sizeof(Outside) + links.size() * sizeof(Link);
    if (tape.bytes() > tape.limit_) detail::fail_limit(tape.limit_);
    tape.outside_.push_back({first, static_cast<std::uint32_t>(outputs.size()), std::move(links),
                             std::make_unique<CallbackOf<Reverse>>(std::move(reverse))});
    return results;
  }

  /// What the tape and a reverse sweep take, apart from memory that numbers or callbacks own.
  std::size_t bytes() const { return size_ * node_bytes + outside_bytes_; }

  // The rest serves Var and the Jacobians.

  std::span<const Node> nodes() const { return {nodes_.data(), size_}; }
  bool has_outside_operations() const { return !outside_.empty(); }
  /// Whether the variables are the nodes from 1 to `count`.
  bool has_just_variables(std::size_t count) const {
    return leading_ == count + 1 && later_variables_.empty();
  }

  WG_INLINE static void check(const Link& link) {
    if (WG_RARELY(!Tape::owns(link.slot)) && link.slot != 0) detail::fail_stray_var(Tape::get() != nullptr);
  }

  WG_INLINE static Link join(const Link& a, const Link& b) {
    if (!WG_RARELY(!Tape::owns(a.slot, b.slot))) {
      if (a.slot == b.slot) [[unlikely]] {
        return {detail::total(a.scale, b.scale), a.slot};
      }
      Tape& tape = *Tape::get();
      if (!WG_RARELY(tape.size_ == tape.capacity_)) return tape.push(a, b);
    }
    return join_slowly(a, b);
  }

 private:
  struct Callback {
    virtual ~Callback() = default;
    virtual void operator()(std::span<const T> outputs, std::span<T> inputs) const = 0;
  };
  template <class Reverse>
  struct CallbackOf final : Callback {
    explicit CallbackOf(Reverse reverse) : reverse(std::move(reverse)) {}
    void operator()(std::span<const T> outputs, std::span<T> inputs) const override {
      reverse(outputs, inputs);
    }
    Reverse reverse;
  };
  struct Outside {
    std::uint32_t first, outputs;
    std::vector<Link> inputs;
    std::unique_ptr<const Callback> reverse;
  };

  static constexpr std::size_t node_bytes = sizeof(Node) + sizeof(T);

  WG_INLINE Link push(const Link& a, const Link& b) {
    const std::uint32_t index = size_;
    Node& node = nodes_.data()[index];
    node.weights[0] = a.scale;
    node.weights[1] = b.scale;
    node.operands[0] = a.index();
    node.operands[1] = b.index();
    size_ = index + 1;
    return {T(1), Tape::base() + index};
  }

  Link append(const Link& a, const Link& b) {
    if (size_ == capacity_) grow();
    return push(a, b);
  }

  [[gnu::noinline]] void grow() {
    const std::size_t allowed = (limit_ - (outside_bytes_ < limit_ ? outside_bytes_ : limit_)) / node_bytes;
    const std::size_t most = allowed < UINT32_MAX ? allowed : UINT32_MAX;
    if (size_ >= most) detail::fail_limit(most * node_bytes + outside_bytes_);
    const std::size_t wanted = 2 * std::size_t{size_} + 64, capacity = wanted < most ? wanted : most;
    nodes_.resize(capacity);
    capacity_ = static_cast<std::uint32_t>(capacity);
  }

  [[gnu::noinline]] static Link join_slowly(Link a, Link b) {
    check(a);
    check(b);
    return a.slot == 0 ? b : b.slot == 0 ? a : Tape::get()->append(a, b);
  }

  void require_current() const {
    if (!this->is_current())
      detail::fail_with(ErrorKind::trace,
                        "this Tape belongs to another thread, or a newer one has not ended.");
  }

  static void seed(T * adjoints, const Link& link, const T& cotangent) {
    check(link);
    if (link.slot == 0) return;
    adjoints[link.index()] = detail::total(adjoints[link.index()], detail::times(link.scale, cotangent));
  }

  static void reverse(const Outside& operation, T* adjoints) {
    const std::span<const T> outputs(adjoints + operation.first, operation.outputs);
    bool is_reached = false;
    for (const T& cotangent : outputs) is_reached = is_reached || !detail::is_zero(cotangent);
    if (!is_reached) return;
    std::vector<T> inputs(operation.inputs.size(), T(0));
    (*operation.reverse)(outputs, inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) seed(adjoints, operation.inputs[i], inputs[i]);
  }

  detail::Scratch<Node> nodes_;
  std::uint32_t size_ = 0, capacity_ = 0;
  std::uint32_t leading_ = 1;  ///< The nodes before this one, but for node 0, are variables.
  std::vector<std::uint32_t> later_variables_;
  std::vector<Outside> outside_;
  std::size_t limit_, outside_bytes_ = 0;
};

}  // namespace scalar
}  // namespace wengert
