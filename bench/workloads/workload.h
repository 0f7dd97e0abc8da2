#pragma once

// A workload is a model, a loss and a batch. One step is the loss, its gradient and an Adam update.

#include <wengert/wengert.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace wengert::bench {

/// What peers/verify.py needs to repeat the first steps in PyTorch, in whose order the parameters must be.
struct Evidence {
  std::vector<Tensor> parameters, batch, gradients;
  std::vector<Tensor> losses;  ///< Of successive steps.
  NamedTensors arguments;      ///< Of an inference, by their paths. Its results go in `gradients`.
  WG_FIELDS(parameters, batch, gradients, losses, arguments)
};

class Training {
 public:
  virtual ~Training() = default;

  /// Returns the loss, or another result to wait on.
  virtual Tensor step() = 0;
  virtual std::string plan() const = 0;
  virtual std::string profile() = 0;
  /// Takes the first steps, so it must come before any other.
  virtual Evidence gather_evidence() = 0;

  /// Takes `steps` steps, at least one, and waits for the device to finish them.
  double seconds_for(std::int64_t steps) {
    const auto start = std::chrono::steady_clock::now();
    for (; steps > 1; --steps) step();
    const Tensor last = step();
    last.at(std::vector<Index>(last.rank(), 0)).item<float>();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

/// `Differentiate()(model, batch...)` gives the loss and the gradients.
template <class Model, class Differentiate, class... Batch>
class AdamTraining final : public Training {
 public:
  AdamTraining(bool is_eager, Model model, Batch... batch)
      : is_eager_(is_eager),
        model_(std::move(model)),
        adam_(model_, {.lr = 1e-4}),
        batch_(std::move(batch)...) {}

  Tensor step() override {
    return std::apply(
        [&](const Batch&... batch) {
          return is_eager_ ? Step()(model_, adam_, batch...) : step_(model_, adam_, batch...);
        },
        batch_);
  }

  std::string plan() const override { return step_.plan(); }

  std::string profile() override {
    return std::apply([&](const Batch&... batch) { return step_.profile(model_, adam_, batch...); }, batch_);
  }

  Evidence gather_evidence() override {
    const auto gradient = [&](const Batch&... batch) {
      return (is_eager_ ? Differentiate()(model_, batch...) : compile(Differentiate())(model_, batch...))
          .second;
    };
    Evidence evidence{trained(model_), tree::leaves(batch_), trained(std::apply(gradient, batch_))};
    for (int i = 0; i < 4; ++i) evidence.losses.push_back(step());
    return evidence;
  }

 private:
  struct Step {
    Tensor operator()(Model& model, optim::Adam& adam, const Batch&... batch) const {
      auto [loss, gradients] = Differentiate()(model, batch...);
      adam.update(model, gradients);
      return loss;
    }
  };

  static std::vector<Tensor> trained(const Model& model) {
    std::vector<Tensor> tensors;
    tree::for_each(model, [&](const Tensor& tensor, const Leaf& leaf) {
      if (tree::is_trained(tensor, leaf)) tensors.push_back(tensor);
    });
    return tensors;
  }

  bool is_eager_;
  Model model_;
  optim::Adam adam_;
  std::tuple<Batch...> batch_;
  Compiled<Step> step_ = compile(Step());
};

/// What a workload is made from.
struct Setup {
  Device device = cpu;
  std::int64_t batch_scale = 1;
  bool is_eager = false;
  Rng rng{0};

  /// Trains `model` on `loss(model, batch...)`, a function without captures.
  template <class Model, class Loss, class... Batch>
  std::unique_ptr<Training> train(const Model& model, Loss /*loss*/, const Batch&... batch) const {
    const auto differentiate = [](Model& net, const Batch&... each) {
      // Where there are several ranks, all have equally many samples.
      return distributed::value_and_grad(Loss(), 1)(net, each...);
    };
    return train_with(model, differentiate, batch...);
  }

  /// For gradients that are not simply the loss's: `differentiate(model, batch...)` returns a pair of both.
  template <class Model, class Differentiate, class... Batch>
  std::unique_ptr<Training> train_with(const Model& model, Differentiate /*differentiate*/,
                                       const Batch&... batch) const {
    return std::make_unique<AdamTraining<Model, Differentiate, Batch...>>(is_eager, to(model, device),
                                                                          to(batch, device)...);
  }

  /// Trains `model` to sort random inputs into ten classes. The first axis of `inputs` is the unscaled batch.
  template <class Model>
  std::unique_ptr<Training> train_classifier(const Model& model, Shape inputs) {
    inputs[0] *= batch_scale;
    const Tensor x = rng.normal(inputs), y = rng.integers({inputs[0]}, 10);
    const auto loss = [](Model& net, const Tensor& x, const Tensor& y) { return cross_entropy(net(x), y); };
    return train(model, loss, x, y);
  }
};

struct Workload {
  std::string name;
  std::function<std::unique_ptr<Training>(Setup)> start;
  std::string group;  ///< Each has a table and a geometric mean of its own.
};

/// All workloads. Each file in this folder lists its own, as the initialiser of a global.
inline std::vector<Workload>& workloads() {
  static std::vector<Workload> all;
  return all;
}

struct WorkloadList {
  WorkloadList(const std::string& group, std::initializer_list<Workload> list) {
    for (const Workload& workload : list) workloads().push_back({workload.name, workload.start, group});
  }
};

}  // namespace wengert::bench
