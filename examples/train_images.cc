// Trains a convolutional network to classify images: Fashion-MNIST, or any folder in the manner of MNIST.
//
//     ./dev train --model classic --epochs 3
//     ./dev train --ranks 2

#include <fmt/format.h>
#include <wengert/wengert.h>

#include <CLI/CLI.hpp>

#include "curves.h"
#include "image_folder.h"

namespace wg = wengert;
using wg::Tensor;

namespace {

struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist", out = "out", model = "wide_cnn", device = "cpu";
  int epochs = 5;
  std::int64_t seed = 0, checkpoint_every = 500;
  bool resume = false;
  std::optional<std::string> tensorboard;
  std::optional<std::int64_t> classes;
};

// ---- Models ----
//
// A model is a struct of layers. WG_FIELDS lists them, and from that list Wengert differentiates, updates and
// saves it. The names here become those in the file: conv1.weight, conv1.bias, and so on.

struct WideCnn {
  wg::nn::Conv2d conv1, conv2;
  wg::nn::Linear hidden, head;
  WG_FIELDS(conv1, conv2, hidden, head)

  Tensor operator()(Tensor x) const {
    x = wg::max_pool2d(wg::relu(conv1(x)), 2);
    x = wg::max_pool2d(wg::relu(conv2(x)), 2);
    return head(wg::relu(hidden(wg::flatten(x, 1))));
  }
};

struct Classic {
  wg::nn::Conv2d conv1, conv2, conv3, conv4;
  wg::nn::Linear hidden, head;
  WG_FIELDS(conv1, conv2, conv3, conv4, hidden, head)

  Tensor operator()(Tensor x) const {
    x = wg::max_pool2d(wg::relu(conv1(x)), 2);
    x = wg::max_pool2d(wg::relu(conv2(x)), 2);
    x = wg::relu(conv4(wg::relu(conv3(x))));
    return head(wg::relu(hidden(wg::flatten(x, 1))));
  }
};

/// The pixels that are left of an image, if the convolutions turn a side of n into (n - lost) / 4.
std::int64_t pixels_left(const ImageFolder& data, std::int64_t lost) {
  if (std::min(data.height, data.width) < lost + 4) {
    throw wg::Error(wg::ErrorKind::shape,
                    fmt::format("the images are {0}x{1}, but this model needs {2}x{2} or more.", data.height,
                                data.width, lost + 4));
  }
  return ((data.height - lost) / 4) * ((data.width - lost) / 4);
}

WideCnn make_wide_cnn(const ImageFolder& data, wg::Rng& rng) {
  return {.conv1 = {1, 32, 3, rng, {.padding = 1}},
          .conv2 = {32, 64, 3, rng, {.padding = 1}},
          .hidden = {64 * pixels_left(data, 0), 128, rng},
          .head = {128, data.classes, rng}};
}

Classic make_classic(const ImageFolder& data, wg::Rng& rng) {
  // Each convolution takes 2 off a side. Counted in the image's own pixels, that is 2 + 4 + 8 + 8.
  return {.conv1 = {1, 16, 3, rng, {.bias = false}},
          .conv2 = {16, 32, 3, rng, {.bias = false}},
          .conv3 = {32, 32, 3, rng, {.bias = false}},
          .conv4 = {32, 64, 3, rng, {.bias = false}},
          .hidden = {64 * pixels_left(data, 22), 128, rng},
          .head = {128, data.classes, rng}};
}

// ---- One step ----

/// The mean loss on a batch, and the share of it that the model gets right.
constexpr auto score = [](const auto& net, const Samples& batch) {
  const Tensor logits = net(batch.images);
  return std::pair{wg::cross_entropy(logits, batch.labels), wg::mean(wg::argmax(logits, 1) == batch.labels)};
};

/// Of a pair, the first is differentiated and the second comes along. Under mpirun, the gradient is that of
/// all ranks' samples.
constexpr auto learn = [](auto& net, auto& optimizer, const wg::optim::LinearSchedule& schedule,
                          const Samples& batch) {
  auto [scores, gradients] = wg::distributed::value_and_grad(score, batch.labels.size())(net, batch);
  // The rate is a tensor inside the optimizer, so changing it compiles nothing anew.
  optimizer.set_lr(schedule(optimizer.steps()));
  optimizer.update(net, gradients);
  return scores;
};

// ---- The run ----

struct Recipe {
  std::int64_t batch_size;
  double first_lr, last_lr;  ///< The learning rate goes from one to the other in a straight line.
};

/// All that changes during training, and so all that a checkpoint needs.
template <class Net, class Optimizer>
struct Run {
  Net net;
  Optimizer optimizer;
  wg::data::Position position;
  Curves training{"training"}, test{"test"};
  WG_FIELDS(net, optimizer, position, training, test)
};

/// Prints once, however many ranks there are.
template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  if (wg::distributed::rank() == 0) fmt::print(format, std::forward<Args>(args)...);
}

template <class Optimizer, class Net>
void train(const Net& first_net, const Recipe& recipe, const ImageFolder& data, const Settings& settings) {
  // Find out now, not after the last epoch, if the results have nowhere to go.
  const std::string stem = std::filesystem::path(settings.out) / settings.model;
  const std::string weights_file = stem + ".safetensors", plot_file = stem + ".svg";
  const bool writes_files = wg::distributed::rank() == 0;
  if (writes_files) {
    wg::make_folder(settings.out);
    for (const std::string& path : {weights_file, plot_file}) const wg::AtomicFile trial(path);
  }

  const std::int64_t count = data.train.labels.size();
  say("{} ({} parameters) on {}: {} training and {} test images of {}x{} in {} classes\n", settings.model,
      wg::nn::parameter_count(first_net), settings.device, count, data.test.labels.size(), data.height,
      data.width, data.classes);
  say("the model takes (pixel - {:.6g}) / {:.6g}\n", data.mean, data.deviation);

  Run<Net, Optimizer> run{first_net, Optimizer(first_net), wg::data::Position(settings.seed)};
  wg::distributed::replicate(run);
  auto& [net, optimizer, position, training, test] = run;
  wg::Checkpointer checkpoints({.path = stem + ".checkpoint",
                                .every = settings.checkpoint_every,
                                .resume = settings.resume,
                                .settings = fmt::format("seed {}, {} epochs, {} images of mean {:.4g}",
                                                        settings.seed, settings.epochs, count, data.mean),
                                .any_shape = "*.points"});
  if (checkpoints.restore(run)) {
    say("resuming after step {}\n", checkpoints.steps());
  } else if (settings.resume) {
    say("there is no checkpoint in {}, so starting afresh\n", settings.out);
  }
  std::optional<wg::report::EventWriter> events;
  if (settings.tensorboard && writes_files) events.emplace(*settings.tensorboard, checkpoints.steps());

  // Compiling joins the loss, its gradient and the update into one fused plan. The plain lambdas work too.
  const auto step = wg::compile(learn);
  const auto evaluate = wg::compile(score);
  const wg::optim::LinearSchedule schedule{
      .lr = recipe.first_lr,
      .steps = settings.epochs * wg::data::batches(data.train, recipe.batch_size).size(),
      .final_lr = recipe.last_lr};

  std::int64_t seen = position.epoch() * count + std::min(position.batch() * recipe.batch_size, count);
  wg::report::ProgressBar bar(settings.epochs * count, {.unit = "images", .done_before = seen});
  while (position.epoch() < settings.epochs) {
    const std::int64_t epoch = position.epoch() + 1;
    bar.set_label(fmt::format("epoch {}/{}", epoch, settings.epochs));
    for (const Samples& batch :
         position.rest_of(wg::data::batches(data.train, recipe.batch_size, position.rng()).sharded())) {
      const auto scores = step(net, optimizer, schedule, batch);

      const std::int64_t size = training.add_batch(scores, batch.labels.size());
      seen += size;
      bar.advance(size, scores.first);
      if (training.recent_loss.weight() >= count / 20 || seen == epoch * count) {
        training.add_point(static_cast<double>(seen) / count);
        if (events) training.log(*events, checkpoints.steps());
      }
      checkpoints.count_step(run);
    }

    // The test set is only watched. It decides nothing, and the weights saved are the last ones.
    for (const Samples& batch : wg::data::batches(data.test, 100).sharded())
      test.add_batch(evaluate(net, batch), batch.labels.size());
    test.add_point(static_cast<double>(epoch));
    if (events) test.log(*events, checkpoints.steps() - 1);
    bar.print(fmt::format("after epoch {}: loss {:.4f} and accuracy {:.4f} on the test set", epoch,
                          test.latest(Curves::loss), test.latest(Curves::accuracy)));
  }

  checkpoints.save(run);
  if (!writes_files) return;
  wg::save(weights_file, net);
  save_curves(plot_file, training, test);
  fmt::print("wrote {} and {}\n", weights_file, plot_file);
  fmt::print("test accuracy {:.4f}\n", test.latest(Curves::accuracy));
}

void run(const Settings& settings) {
  wg::distributed::join();
  if (wg::distributed::size() > 1)
    say("{} ranks, threads in each: {}\n", wg::distributed::size(), wg::thread_count());
  // Layers are made on the generator's device, and batches on the data's.
  const wg::Device device = settings.device == "cuda" ? wg::cuda : wg::cpu;
  wg::Rng rng = wg::to(wg::Rng(settings.seed), device);
  const ImageFolder data = wg::to(read_image_folder(settings.data, settings.classes), device);

  if (settings.model == "classic") {
    const Recipe recipe{.batch_size = 16, .first_lr = 0.016, .last_lr = 0.016};
    train<wg::optim::Sgd>(make_classic(data, rng), recipe, data, settings);
  } else {
    const Recipe recipe{.batch_size = 64, .first_lr = 0.003, .last_lr = 0};
    train<wg::optim::Adam>(make_wide_cnn(data, rng), recipe, data, settings);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Trains a convolutional network to classify images.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", settings.data, "A folder of IDX files, named as MNIST's are");
  app.add_option("--out", settings.out, "The folder for the weights, the plot and the checkpoint");
  app.add_option("--model", settings.model, "The network and its recipe")
      ->check(CLI::IsMember({"wide_cnn", "classic"}));
  app.add_option("--device", settings.device, "Where to train")->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--epochs", settings.epochs, "Passes over the training set")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--seed", settings.seed, "Decides the first weights and the order of the images");
  app.add_option("--classes", settings.classes, "How many there are, if the training labels do not tell")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--checkpoint-every", settings.checkpoint_every, "Steps from one checkpoint to the next")
      ->check(CLI::PositiveNumber);
  app.add_flag("--resume", settings.resume, "Continue from the checkpoint in --out");
  app.add_option("--tensorboard", settings.tensorboard, "A folder for TensorBoard's event files");
  CLI11_PARSE(app, argc, argv);

  try {
    run(settings);
  } catch (const wg::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
