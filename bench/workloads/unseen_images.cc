// Models of images, whose shapes were fixed before any was timed.

#include "workloads/mlp.h"
#include "workloads/workload.h"

namespace wengert::bench {
namespace {

struct ConvUnit {
  ConvUnit(int in, int out, int size, int stride, int groups, Rng& rng)
      : conv(in, out, size, rng, {.stride = stride, .padding = size / 2, .groups = groups, .bias = false}),
        norm(out) {
    // Without a shift, the norm after a depthwise convolution would cancel this one's scale, whose gradient
    // would then be rounding error alone, and could not be checked.
    norm.bias = 0.3 * rng.normal({out});
  }

  Tensor operator()(const Tensor& x) { return relu(norm(conv(x))); }

  nn::Conv2d conv;
  nn::BatchNorm2d norm;
  WG_FIELDS(conv, norm)
};

nn::Sequential<ConvUnit, ConvUnit> separable(int in, int out, int stride, Rng& rng) {
  return {{in, in, 3, stride, in, rng}, {in, out, 1, 1, 1, rng}};
}

auto separable_cnn(Setup setup) {
  Rng& rng = setup.rng;
  const nn::Sequential net{ConvUnit(3, 20, 3, 2, 1, rng), separable(20, 44, 1, rng),
                           separable(44, 72, 2, rng),     separable(72, 72, 1, rng),
                           separable(72, 140, 2, rng),    nn::GlobalAvgPool(),
                           nn::Linear(140, 10, rng)};
  return setup.train_classifier(net, {30, 3, 50, 50});
}

struct MixerBlock {
  // The norms would cancel a bias of `narrow_tokens`, since it would be the same in all channels.
  MixerBlock(int tokens, int width, Rng& rng)
      : token_norm(width),
        widen_tokens(tokens, 60, rng),
        narrow_tokens(60, tokens, rng, {.bias = false}),
        channel_norm(width),
        widen_channels(width, 3 * width, rng),
        narrow_channels(3 * width, width, rng) {}

  Tensor operator()(Tensor x) const {
    x += transpose(narrow_tokens(gelu(widen_tokens(transpose(token_norm(x), 1, 2)))), 1, 2);
    return x + narrow_channels(gelu(widen_channels(channel_norm(x))));
  }

  nn::LayerNorm token_norm;
  nn::Linear widen_tokens, narrow_tokens;
  nn::LayerNorm channel_norm;
  nn::Linear widen_channels, narrow_channels;
  WG_FIELDS(token_norm, widen_tokens, narrow_tokens, channel_norm, widen_channels, narrow_channels)
};

struct Mixer {
  nn::Conv2d embed;
  std::vector<MixerBlock> blocks;
  nn::LayerNorm norm;
  nn::Linear head;
  WG_FIELDS(embed, blocks, norm, head)

  Tensor operator()(const Tensor& images) const {
    Tensor x = transpose(flatten(embed(images), 2), 1, 2);
    for (const MixerBlock& block : blocks) x = block(x);
    return head(mean(norm(x), 1));
  }
};

auto mixer(Setup setup) {
  constexpr int width = 108;
  Rng& rng = setup.rng;
  Mixer net{
      .embed = {3, width, 6, rng, {.stride = 6}}, .blocks = {}, .norm = {width}, .head = {width, 10, rng}};
  for (int layer = 0; layer < 4; ++layer) net.blocks.emplace_back(7 * 7, width, rng);
  return setup.train_classifier(net, {22, 3, 42, 42});
}

struct Vae {
  Mlp<relu> encoder, decoder;
  WG_FIELDS(encoder, decoder)
};

auto vae(Setup setup) {
  constexpr int latent = 18;
  const std::int64_t batch = 100 * setup.batch_scale;
  Rng& rng = setup.rng;
  const auto loss = [](const Vae& net, const Tensor& x, const Tensor& noise) {
    const std::vector<Tensor> posterior = split(net.encoder(x), 2, 1);
    const Tensor &centre = posterior[0], &log_variance = posterior[1];
    const Tensor logits = net.decoder(centre + exp(0.5 * log_variance) * noise);
    const Tensor mismatch = binary_cross_entropy_with_logits(logits, x, {.reduction = LossReduction::sum});
    const Tensor divergence = 0.5 * sum(square(centre) + exp(log_variance) - log_variance - 1);
    return (mismatch + divergence) / x.size(0);
  };
  const Vae net{.encoder = {{784, 420, 170, 2 * latent}, rng}, .decoder = {{latent, 170, 420, 784}, rng}};
  const Tensor x = rng.uniform({batch, 784}), noise = rng.normal({batch, latent});
  return setup.train(net, loss, x, noise);
}

const WorkloadList listed_unseen_images("unseen",
                                        {{"separable_cnn", separable_cnn}, {"mixer", mixer}, {"vae", vae}});

}  // namespace
}  // namespace wengert::bench
