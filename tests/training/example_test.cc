// Runs examples/train_images on small folders of striped images.

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include "training/support.h"

namespace wengert::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string labels_file(std::uint32_t count, int classes) {
  std::string labels;
  while (labels.size() < count) labels += static_cast<char>(labels.size() % classes);
  return idx_file(8, {count}, labels);
}

/// Noise, with the row of each image's label bright.
std::string images_file(std::uint32_t count, int classes, std::uint32_t height, std::uint32_t width) {
  std::minstd_rand noise(count);
  std::string pixels;
  for (std::uint32_t image = 0; image < count; ++image) {
    for (std::uint32_t i = 0; i < height * width; ++i)
      pixels += static_cast<char>(i / width == image % classes ? 255 : noise() % 64);
  }
  return idx_file(8, {count, height, width}, pixels);
}

class Example : public ::testing::Test {
 protected:
  void write_data(int classes, int height, int width, int count = 100) {
    data_.write("train-images.idx3-ubyte", images_file(count, classes, height, width));
    data_.write("train-labels-idx1-ubyte.gz", gzipped(labels_file(count, classes)));
    data_.write("t10k-images-idx3-ubyte.gz", gzipped(images_file(30, classes, height, width)));
    data_.write("t10k-labels-idx1-ubyte", labels_file(30, classes));
  }

  std::string command(const std::string& flags, const std::string& out) const {
    return fmt::format("exec {} '{}' --device {} --data '{}' --out '{}' {} 2>&1", launcher_, TRAIN_IMAGES,
                       name(device()), data_ / "", results_ / out, flags);
  }

  /// Returns the exit status, and leaves what was printed in `output_`.
  int run(const std::string& flags, const std::string& out = "out") {
    const Folder scratch;
    const int status = std::system(fmt::format("({}) > '{}'", command(flags, out), scratch / "log").c_str());
    output_ = read_file(scratch / "log");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  /// Sends `signal` to a run as soon as it prints `cue`, and returns whether that ended it.
  bool interrupt(const std::string& flags, std::string_view cue, int signal) const {
    // The shell gives its process number, and then becomes the example.
    std::FILE* output = ::popen(("echo $$; " + command(flags, "out")).c_str(), "r");
    std::array<char, 500> line{};
    const auto read_line = [&] { return std::fgets(line.data(), line.size(), output) != nullptr; };
    const int process = read_line() ? std::atoi(line.data()) : 0;
    while (process > 0 && read_line()) {
      if (std::string_view(line.data()).starts_with(cue)) ::kill(process, signal);
    }
    const int status = ::pclose(output);
    return WIFSIGNALED(status) && WTERMSIG(status) == signal;
  }

  void expect_refusal(const std::string& cause, const std::string& flags = "",
                      const std::string& out = "out") {
    const std::vector<std::string> before = results_.listing();
    EXPECT_GT(run(flags, out), 0);
    EXPECT_THAT(output_, HasSubstr(cause));
    EXPECT_THAT(output_, Not(HasSubstr("images/s")));
    EXPECT_EQ(results_.listing(), before);
  }

  Folder data_, results_;
  std::string launcher_, output_;
};

TEST_F(Example, LearnsImagesOfAnotherSizeAndNumberOfClasses) {
  write_data(12, 13, 9, 600);
  ASSERT_EQ(run("--epochs 3"), 0) << output_;
  EXPECT_THAT(output_,
              ::testing::ContainsRegex("epoch 2/3 +[0-9]+%  loss [0-9.]+  [0-9.]+ images/s  [0-9:]+ left\n"));
  EXPECT_THAT(output_, ::testing::EndsWith("\ntest accuracy 1.0000\n"));
  EXPECT_EQ(output_.find_first_of("\r\033"), std::string::npos);
  EXPECT_THAT(results_.listing(),
              ElementsAre("out", "out/wide_cnn.checkpoint", "out/wide_cnn.safetensors", "out/wide_cnn.svg"));
  EXPECT_EQ(load(results_ / "out/wide_cnn.safetensors").at("head.weight").shape(), Shape({12, 128}));
}

TEST_F(Example, TheClassicModelHasItsSizeAndFollowsTheSeed) {
  write_data(10, 28, 28);
  const auto weights = [&](int seed) {
    EXPECT_EQ(run(fmt::format("--model classic --epochs 1 --seed {}", seed)), 0) << output_;
    return read_file(results_ / "out/classic.safetensors");
  };
  const std::string first = weights(1);
  EXPECT_TRUE(weights(1) == first);
  EXPECT_TRUE(weights(2) != first);
  EXPECT_EQ(nn::parameter_count(load(results_ / "out/classic.safetensors")), 42'010);
}

TEST_F(Example, ResumesBitForBitAfterCtrlCAndAfterAKill) {
  write_data(4, 8, 8, 420);
  ASSERT_EQ(run("--epochs 30", "whole"), 0) << output_;

  // A test that was started in the background would hand down its deafness to Ctrl-C.
  const auto old_handler = std::signal(SIGINT, SIG_DFL);
  const std::string flags = "--epochs 30 --checkpoint-every 3 --resume";
  EXPECT_TRUE(interrupt(flags, "after epoch 1:", SIGINT));
  std::signal(SIGINT, old_handler);
  EXPECT_TRUE(interrupt(flags, "after epoch 5:", SIGKILL));
  EXPECT_GE(load(results_ / "out/wide_cnn.checkpoint").at("optimizer.step").item<int>(), 33);  // Of 35 done.

  ASSERT_EQ(run(flags), 0) << output_;
  EXPECT_THAT(output_, ::testing::AllOf(HasSubstr("resuming after step"), Not(HasSubstr("after epoch 4:"))));
  for (const std::string file : {"/wide_cnn.safetensors", "/wide_cnn.svg", "/wide_cnn.checkpoint"})
    EXPECT_TRUE(read_file(results_ / "out" + file) == read_file(results_ / "whole" + file)) << file;
  expect_refusal("it was saved with \"seed 0", "--resume --seed 1");
  expect_refusal("this run has \"seed 0, 31 epochs", "--resume --epochs 31");
}

#ifdef MPIRUN
class ExampleOnRanks : public Example {
 protected:
  void use_ranks(int count) { launcher_ = count == 1 ? "" : fmt::format("{} -n {}", MPIRUN, count); }

  void expect_weights_of_one_process(const std::string& flags) {
    use_ranks(1);
    ASSERT_EQ(run(flags, "alone"), 0) << output_;
    const NamedTensors expected = load(results_ / "alone/classic.safetensors");
    for (const auto& [name, weight] : load(results_ / "out/classic.safetensors"))
      expect_close(weight, expected.at(name), 1e-5);
  }
};

TEST_F(ExampleOnRanks, TrainsAsOneProcessDoesAndSpeaksOnce) {
  write_data(4, 26, 26, 33);  // The last batch has one image.
  for (const int ranks : {2, 3}) {
    use_ranks(ranks);
    ASSERT_EQ(run("--model classic --epochs 2"), 0) << output_;
    const std::string together = output_;
    expect_weights_of_one_process("--model classic --epochs 2");
    for (const char* line : {"classic (", "after epoch 2: ", "test accuracy"}) {
      const std::size_t start = output_.find(line);
      EXPECT_THAT(together, HasSubstr(output_.substr(start, output_.find('\n', start) - start)));
      EXPECT_EQ(together.find(line), together.rfind(line)) << together;
    }
  }
}

TEST_F(ExampleOnRanks, ResumesOnOtherRanksAfterOneIsKilled) {
  write_data(4, 26, 26, 33);
  const std::string flags = "--model classic --epochs 4 --checkpoint-every 1 --resume";
  // Rank 1, and the shell around it, are killed as soon as there is a checkpoint.
  const std::string doomed =
      data_.write("doomed.sh", fmt::format(R"sh([ $OMPI_COMM_WORLD_RANK = 0 ] && exec "$@"
      "$@" &
      timeout 60 sh -c "until [ -e '{}' ]; do :; done"
      kill -9 $! $$)sh",
                                           results_ / "out/classic.checkpoint"));
  launcher_ = fmt::format("{} -n 2 sh '{}'", MPIRUN, doomed);
  EXPECT_GT(run(flags), 0);
  EXPECT_THAT(output_, AllOf(HasSubstr("rank 1"), HasSubstr("signal 9")));

  use_ranks(3);
  ASSERT_EQ(run(flags), 0) << output_;
  EXPECT_THAT(output_, HasSubstr("resuming after step"));
  expect_weights_of_one_process(flags);
}
#endif

TEST_F(Example, RefusesBadDataBeforeTraining) {
  std::string stray_label = labels_file(100, 3);
  stray_label.back() = static_cast<char>(200);
  const std::string labels = "train-labels-idx1-ubyte.gz", images = "train-images.idx3-ubyte";
  const std::array<std::string, 3> cases[] = {
      {labels, stray_label, labels + ": label 200 of image 99 is out of range"},
      {"t10k-labels-idx1-ubyte", labels_file(30, 4), "label 3 of image 3 is out of range"},
      {labels, labels_file(99, 3), "has 99 labels"},
      {labels, idx_file(0x0D, {100}, std::string(400, 0)), "must be a list of integers"},
      {labels, "<html>Not found</html>", labels + ": it is not an IDX file"},
      {images, images_file(100, 3, 8, 8).substr(0, 1000), images + ": it is truncated"},
      {images, labels_file(100, 3), "must be [count, height, width]"},
      {images, images_file(0, 3, 8, 8), "not empty"},
      {images, images_file(100, 3, 8, 9), "differ in size"},
      {images, idx_file(0x0D, {100, 8, 8}, std::string(25'600, '\xFF')), "NaN"},
      {images, idx_file(8, {100, 8, 8}, std::string(6400, 7)), "is blank"},
      {"other-train-images-idx3-ubyte", "", "could be meant"},
  };
  for (const auto& [file, bytes, cause] : cases) {
    write_data(3, 8, 8);
    data_.write(file, bytes);
    expect_refusal(cause);
  }
}

TEST_F(Example, RefusesBadSettingsBeforeTraining) {
  expect_refusal("has no file train-images-idx3-ubyte");
  write_data(3, 8, 8);
  expect_refusal("needs 26x26 or more", "--model classic");
  expect_refusal("--model", "--model other");
  expect_refusal("--epochs", "--epochs 0");
  expect_refusal("label 2 of image 2", "--classes 2");
  results_.write("file", "");
  expect_refusal("cannot make the folder", "", "file/out");
  fs::create_directories(results_ / "out/wide_cnn.svg");
  expect_refusal("wide_cnn.svg: Is a directory");
}

}  // namespace
}  // namespace wengert::testing
