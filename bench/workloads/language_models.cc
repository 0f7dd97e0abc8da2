#include "workloads/workload.h"

namespace wengert::bench {
namespace {

constexpr int vocabulary = 65;

template <class Model>
auto train_on_tokens(Setup& setup, const Model& model, const Shape& shape) {
  const Tensor tokens = setup.rng.integers(shape, vocabulary);
  const Tensor next = setup.rng.integers({tokens.size()}, vocabulary);
  const auto loss = [](Model& net, const Tensor& x, const Tensor& y) {
    return cross_entropy(flatten(net(x), 0, 1), y);
  };
  return setup.train(model, loss, tokens, next);
}

struct GruModel {
  nn::Embedding embed;
  nn::GRU gru;
  nn::Linear head;
  WG_FIELDS(embed, gru, head)

  Tensor operator()(const Tensor& tokens) const { return head(gru(embed(tokens)).first); }
};

auto gru(Setup setup) {
  Rng& rng = setup.rng;
  const GruModel net{.embed = {vocabulary, 64, rng}, .gru = {64, 128, rng}, .head = {128, vocabulary, rng}};
  return train_on_tokens(setup, net, {64, 32 * setup.batch_scale});
}

struct Block {
  Block(int width, int heads, Rng& rng)
      : attention_norm(width),
        attention(width, heads, rng, {.batch_first = true}),
        feed_norm(width),
        widen(width, 4 * width, rng),
        narrow(4 * width, width, rng) {}

  Tensor operator()(Tensor x) const {
    x += attention(attention_norm(x), {.is_causal = true});
    return x + narrow(gelu(widen(feed_norm(x))));
  }

  nn::LayerNorm attention_norm;
  nn::MultiheadAttention attention;
  nn::LayerNorm feed_norm;
  nn::Linear widen, narrow;
  WG_FIELDS(attention_norm, attention, feed_norm, widen, narrow)
};

struct Gpt {
  nn::Embedding embed;
  Tensor position;
  std::vector<Block> blocks;
  nn::LayerNorm norm;
  nn::Linear head;
  WG_FIELDS(embed, position, blocks, norm, head)

  Tensor operator()(const Tensor& tokens) const {
    Tensor x = embed(tokens) + position;
    for (const Block& block : blocks) x = block(x);
    return head(norm(x));
  }
};

auto gpt(Setup setup) {
  constexpr int width = 128, context = 64;
  Rng& rng = setup.rng;
  Gpt net{.embed = {vocabulary, width, rng},
          .position = rng.normal({context, width}) * 0.02,
          .blocks = {},
          .norm = {width},
          .head = {width, vocabulary, rng}};
  for (int layer = 0; layer < 4; ++layer) net.blocks.emplace_back(width, 4, rng);
  return train_on_tokens(setup, net, {12 * setup.batch_scale, context});
}

const WorkloadList listed_language_models("tuned", {{"gru", gru}, {"gpt", gpt}});

}  // namespace
}  // namespace wengert::bench
