#include "layers/support.h"

namespace wengert::testing {
namespace {

struct Net {
  nn::Sequential<nn::Linear, nn::BatchNorm, nn::Dropout> body;
  Tensor gain;
  nn::Linear head;
  WG_FIELDS(body, gain, head)

  Tensor operator()(const Tensor& x) { return head(tanh(body(x)) * gain); }
  Tensor operator()(const Tensor& x) const { return head(tanh(body(x)) * gain); }
};

class Model : public ::testing::Test {
 protected:
  static Tensor loss(Net& net, const Tensor& x, const Tensor& y) { return cross_entropy(net(x), y); }

  static Tensor step(Net& net, optim::Adam& adam, const Tensor& x, const Tensor& y) {
    const auto [value, gradients] = value_and_grad(loss)(net, x, y);
    adam.set_lr(0.05 * pow(0.9, cast(adam.steps(), f64)));
    adam.update(net, gradients);
    return value;
  }

  static std::int64_t batches_seen(const Net& net) {
    return get<1>(net.body.layers).num_batches_tracked->item<std::int64_t>();
  }

  Rng rng_ = seeded(0);
  Net net_ =
      on_device(Net{.body = {{4, 6, rng_, {.bias = false, .dtype = f64}}, {6, {.dtype = f64}}, {0.3, rng_}},
                    .gain = ones({6}, f64),
                    .head = {6, 3, rng_, {.dtype = f64}}});
  Tensor x_ = rng_.normal({8, 4}, f64), y_ = rng_.integers({8}, 3);
};

TEST_F(Model, CompiledEqualsEagerWithDropoutBatchNormAndAShortBatch) {
  Net other = net_;
  optim::Adam adam(net_), other_adam(other);
  const auto compiled = compile(step);
  for (int index = 0; index < 20; ++index) {
    const auto rows = slice(0, index % 5 == 4 ? 3 : 8);
    expect_close(compiled(net_, adam, x_[rows], y_[rows]), step(other, other_adam, x_[rows], y_[rows]), 1e-9);
  }
  expect_trees_close(net_, other, 1e-9);
  EXPECT_EQ(batches_seen(net_), 20);
  EXPECT_EQ(compiled.compile_count(), 2);
}

TEST_F(Model, AFailedStepLeavesItsStateAlone) {
  const Net before = net_;
  optim::Adam adam(net_);
  WG_EXPECT_ERROR(step(net_, adam, x_, y_ + 3).item<double>(), index, "out of range");
  WG_EXPECT_ERROR(compile(step)(net_, adam, x_, y_ + 3).item<double>(), index, "out of range");
  expect_trees_close(net_, before, 0);
}

TEST_F(Model, RecomputingKeepsTheMaskAndAdvancesStatisticsOnce) {
  Net other = net_;
  expect_trees_close(grad(checkpoint(loss))(net_, x_, y_), grad(loss)(other, x_, y_), 1e-12);
  expect_trees_close(net_, other, 1e-12);
  EXPECT_EQ(batches_seen(net_), 1);
}

TEST_F(Model, IsConstOnlyInEvaluation) {
  const Net& shared = net_;
  WG_EXPECT_ERROR(shared(x_), value, "BatchNorm: the layer is in training");
  nn::eval(get<1>(net_.body.layers));
  WG_EXPECT_ERROR(shared(x_), value, "Dropout: the layer is in training");
  nn::eval(net_);
  const Net before = net_;
  expect_close(net_(x_), shared(x_), 0);
  expect_trees_close(net_, before, 0);
  nn::train(net_);
  WG_EXPECT_ERROR(shared(x_), value, "wg::nn::eval");
}

TEST_F(Model, ACompiledFunctionFollowsTheMode) {
  const auto call = compile([](Net& net, const Tensor& x) { return net(x); });
  for (int round = 1; round <= 2; ++round) {
    nn::train(net_);
    call(net_, x_);
    nn::eval(net_);
    expect_close(call(net_, x_), std::as_const(net_)(x_));
    EXPECT_EQ(batches_seen(net_), round);
  }
  EXPECT_EQ(call.compile_count(), 2);
}

TEST_F(Model, FrozenTensorsHaveZeroGradientsAndTheOthersTheSame) {
  Net other = net_;
  Net expected = grad(loss)(other, x_, y_);
  expected.body = tree::scale(expected.body, 0);
  nn::freeze(net_.body);
  expect_trees_close(grad(loss)(net_, x_, y_), expected, 1e-12);
  EXPECT_EQ(nn::parameter_count(net_), 6 + 18 + 3);
}

TEST_F(Model, FrozenTensorsStayPutUntilUnfrozen) {
  optim::Adam adam(net_, {.weight_decay = 0.1});
  const auto compiled = compile(step);
  const Net before = net_;
  const auto moved = [&](const std::string& name) {
    return any(nn::named_tensors(net_).at(name) != nn::named_tensors(before).at(name)).item<bool>();
  };
  nn::freeze(net_);
  nn::unfreeze(net_.head);
  for (int index = 0; index < 2; ++index) compiled(net_, adam, x_, y_);
  step(net_, adam, x_, y_);
  EXPECT_TRUE(moved("head.weight"));
  EXPECT_FALSE(moved("gain") || moved("body.0.weight") || moved("body.1.bias"));
  EXPECT_EQ(batches_seen(net_), 3);

  nn::unfreeze(net_, [](const std::string& name) { return name.starts_with("body.0."); });
  compiled(net_, adam, x_, y_);
  EXPECT_TRUE(moved("body.0.weight"));
  EXPECT_FALSE(moved("gain"));
  WG_EXPECT_ERROR(nn::freeze(net_, [](const std::string& name) { return name == "tail"; }), value,
                  "no tensor");
}

TEST_F(Model, FreezingSparesTheBackwardPassItsProducts) {
  const auto products = [&] {
    const auto gradient = compile(grad(loss));
    gradient(net_, x_, y_);
    const std::string plan = gradient.plan();
    int count = 0;
    for (auto at = plan.find("= matmul"); at != std::string::npos; at = plan.find("= matmul", at + 1))
      ++count;
    return count;
  };
  EXPECT_EQ(products(), 2 + 3);
  nn::freeze(net_, [](const std::string& name) { return !name.starts_with("head."); });
  EXPECT_EQ(products(), 2 + 1);
}

TEST_F(Model, FreezingSurvivesNewValuesButNotANewLayer) {
  const NamedTensors saved = nn::named_tensors(net_);
  nn::freeze(net_);
  nn::assign(net_, saved);
  nn::init::xavier_normal(net_.head.weight, rng_);
  compile([](Net& net) { net = tree::map([](const Tensor& tensor) { return tensor * 2; }, net); })(net_);
  EXPECT_EQ(nn::parameter_count(to(net_, cpu)), 0);
  net_.head = nn::Linear(6, 2, rng_);
  EXPECT_EQ(nn::parameter_count(net_), 14);
}

TEST(Summary, ListsEachTensorAndTheTotals) {
  Rng rng(0);
  nn::Sequential net{nn::Linear(1000, 2000, rng), relu, nn::BatchNorm(2000, {.affine = false})};
  nn::freeze(get<0>(net.layers).bias);
  EXPECT_EQ(nn::summary(net),
            "0.weight               f32[2000, 1000]  2,000,000\n"
            "0.bias                 f32[2000]            2,000  frozen\n"
            "2.running_mean         f32[2000]            2,000  state\n"
            "2.running_var          f32[2000]            2,000  state\n"
            "2.num_batches_tracked  i64[]                    1  state\n"
            "2,000,000 trained, 2,000 frozen, 4,001 of state\n");
}

TEST(Dropout, ZeroesItsShareAndKeepsTheMean) {
  Rng rng = seeded(0);
  nn::Dropout drop(0.25, rng), other(0.25, rng);
  const Tensor x = full({40000}, 3, f32, device());
  const auto [y, pullback] = vjp([&](const Tensor& input) { return nn::Dropout(drop)(input); }, x);
  EXPECT_TRUE(all(y == 0 || y == 4));
  EXPECT_NEAR(mean(y == 0).item<double>(), 0.25, 0.01);
  expect_close(pullback(x), y, 0);
  // Two independent masks differ in 2 p (1 - p) of their places.
  expect_close(drop(x), y, 0);
  EXPECT_NEAR(mean(drop(x) != y).item<double>(), 0.375, 0.01);
  EXPECT_NEAR(mean(other(x) != y).item<double>(), 0.375, 0.01);

  expect_close(nn::dropout(x, 0, rng), x, 0);
  expect_close(nn::dropout(x, 1, rng), zeros_like(x), 0);
  WG_EXPECT_ERROR(nn::Dropout(1.5, rng), value, "p is 1.5, but must be from 0 to 1");
}

TEST(Frozen, IsChosenByPatternOrByTest) {
  Rng rng(0);
  nn::Sequential net{nn::Linear(2, 3, rng), nn::Linear(3, 4, rng), nn::Linear(4, 1, rng)};
  const auto trained = [&] { return names_in(nn::named_parameters(net)); };
  nn::freeze(net, {"0", "[12].bias"});
  EXPECT_THAT(trained(), ElementsAre("1.weight", "2.weight"));
  nn::unfreeze(net, [](const std::string& /*name*/, const Shape& shape) { return shape == Shape{3}; });
  WG_EXPECT_ERROR(nn::freeze(net, {"1", "head"}), value, "no tensor's name matches \"head\"");
  EXPECT_THAT(trained(), ElementsAre("0.bias", "1.weight", "2.weight"));
}

TEST(Frozen, StaysWithACopyOrAChangeButNotWithAResult) {
  Tensor weight = ones({2, 2});
  nn::freeze(weight);
  Rng rng(0);
  nn::Dropout dropout(0.5, rng);
  nn::eval(dropout);
  const auto with_no_rows = [](const Tensor& x, const Tensor& start) {
    return dynamic_update_slice(x, zeros({0, 2}), start);
  };
  for (const Tensor& result :
       {cast(weight, weight.dtype()), reshape(weight, {2, 2}), weight[slice()], weight.to(cpu), real(weight),
        pad(weight, {{0, 0}}), with_no_rows(weight, 1), compile(with_no_rows)(weight, 1), contiguous(weight),
        nn::dropout(weight, 0, rng), dropout(weight), std::as_const(dropout)(weight), tile(weight, {1}),
        roll(weight, 2, 0), sum_to(weight, {2, 2}), einsum("ij", weight), stop_gradient(weight)})
    EXPECT_FALSE(result.is_frozen());
  Tensor copy = weight;
  copy *= 0.5;
  EXPECT_TRUE(copy.is_frozen());
  copy.set({0}, 0.0);
  EXPECT_TRUE(copy.is_frozen());
  checkpoint([](Tensor& changed) { changed *= 2; })(copy);
  EXPECT_TRUE(copy.is_frozen());
}

TEST(Frozen, MayStartALoopOrBeOneBranch) {
  Tensor first = values({1, 2});
  nn::freeze(first);
  const auto add = [](const Tensor& total, const Tensor& x) { return std::pair{total + x, total}; };
  const Tensor total = scan(add, first, values({10, 20})).first;
  expect_close(total, values({31, 32}));
  const Tensor doubled =
      while_loop([](const Tensor& x) { return x[0] < 5; }, [](const Tensor& x) { return 2 * x; }, first);
  expect_close(doubled, values({8, 16}));
  const auto choose = [](const Tensor& flag, const Tensor& x) {
    return cond(
        flag,
        [&] {
          return std::pair{x, x};
        },
        [&] {
          return std::pair{-x, x};
        });
  };
  const auto [chosen, kept] = compile(choose)(false, first);
  expect_close(chosen, values({-1, -2}));
  EXPECT_FALSE(total.is_frozen() || doubled.is_frozen() || chosen.is_frozen());
  EXPECT_TRUE(kept.is_frozen());
}

TEST(Frozen, IsNotWhatALoopComputes) {
  Tensor first = scalar(1);
  nn::freeze(first);
  const auto descend = [](const Tensor& x, const Tensor& /*step*/) {
    return std::pair{x - 0.25 * grad(square)(x), x};
  };
  const auto [last, each] = scan(descend, first, values({0, 0, 0}));
  expect_close(last, scalar(0.125));
  EXPECT_FALSE(each.is_frozen());
  const auto keep = [](const Tensor& x, const Tensor& /*step*/) { return std::pair{x, x}; };
  const auto [kept, copies] = scan(keep, first, values({0, 0}));
  EXPECT_TRUE(kept.is_frozen());
  EXPECT_FALSE(copies.is_frozen());
}

TEST(Frozen, HidesNoResultFromAJacobian) {
  Tensor bias = values({1, 2});
  nn::freeze(bias);
  const auto shifted = [&](const Tensor& x) {
    Tensor y = bias;
    return y += 3 * x;
  };
  const Tensor x = values({5, 7}), slopes = values({3, 0, 0, 3}, {2, 2});
  expect_close(jacobian(shifted)(x), slopes);
  expect_close(jacobian([&](const Tensor& at) { return std::vector{shifted(at)}; })(x)[0], slopes);
}

}  // namespace
}  // namespace wengert::testing
