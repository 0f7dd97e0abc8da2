#include "layers/support.h"

namespace wengert::testing {
namespace {

namespace typed = nn::typed;

TEST(Sequential, AppliesLayersInOrderAndNamesThemByPosition) {
  Rng rng = seeded(0);
  const nn::Linear first(3, 4, rng), second(4, 2, rng, {.bias = false});
  const nn::Sequential net{first, leaky_relu, nn::Sequential{[](const Tensor& x) { return x * 2; }, second}};
  EXPECT_THAT(names_in(net), ElementsAre("0.weight", "0.bias", "2.1.weight"));
  const Tensor x = rng.normal({5, 3});
  expect_close(compile(net)(x), second(leaky_relu(first(x)) * 2), 1e-6);
  WG_EXPECT_ERROR(net(zeros({5, 4})), shape, "chains_test.cc:" + std::to_string(__LINE__) + ": Linear");
}

TEST(Sequential, TakesTransformedLayers) {
  Rng rng = seeded(0);
  const nn::Linear dense(3, 4, rng);
  constexpr auto centred = [](const Tensor& row) { return row - mean(row); };
  const nn::Sequential net{compile(dense), vmap(centred), checkpoint([](const Tensor& x) { return 2 * x; })};
  const Tensor x = rng.normal({5, 3}), y = dense(x);
  expect_close(net(x), 2 * (y - mean(y, 1, keep_dims)), 1e-6);
}

TEST(Chain, IsTheSequenceOfItsLayers) {
  using Head =
      typed::Chain<typed::Sample<24>, typed::LayerNorm<24>, typed::Dropout<25>, typed::Linear<24, 10>>;
  using Net = typed::Chain<typed::Sample<1, 12, 15>, typed::Conv2d<1, 4, 3, 2, 1>, typed::BatchNorm<4>,
                           typed::ReLU, typed::MaxPool2d<3, 2>, typed::Flatten, Head>;
  static_assert(std::is_same_v<Net::Output, typed::Sample<10>>);
  Rng rng = seeded(0), same = rng;
  Net net = on_device(Net(rng));
  auto plain = on_device(
      nn::Sequential{nn::Conv2d(1, 4, 3, same, {.stride = 2, .padding = 1}), nn::BatchNorm(4), relu,
                     nn::MaxPool2d(3, {.stride = 2}), nn::Flatten(),
                     nn::Sequential{nn::LayerNorm(24), nn::Dropout(0.25, same), nn::Linear(24, 10, same)}});
  EXPECT_EQ(names_in(net), names_in(plain));

  const Tensor x = rng.normal({5, 1, 12, 15});
  const auto gradient = compile(grad([](auto& model, const Tensor& images) { return sum(model(images)); }));
  expect_trees_close(nn::named_tensors(gradient(net, x)), nn::named_tensors(gradient(plain, x)), 0);
  nn::eval(net);
  nn::eval(plain);
  expect_close(std::as_const(net)(x), plain(x), 0);
  WG_EXPECT_ERROR(net(x[0]), shape, "samples [1, 12, 15], but the input is f32[1, 12, 15]");
}

TEST(Chain, KnowsTheShapeAfterPooling) {
  using Pooled = typed::Chain<typed::Sample<3, 9, 6>, typed::AvgPool2d<2, 2, 1>, typed::Activation<silu>>;
  using Averaged = typed::Chain<Pooled::Input, Pooled, typed::GlobalAvgPool>;
  Rng rng(0);
  const Tensor x = zeros({2, 3, 9, 6}, f32, device());
  EXPECT_EQ(Pooled(rng)(x)[0].shape(), Pooled::Output::shape());
  EXPECT_EQ(Averaged(rng)(x)[0].shape(), Averaged::Output::shape());
}

}  // namespace
}  // namespace wengert::testing
