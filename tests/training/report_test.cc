#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cfloat>
#include <cmath>

#include "report/axis.h"
#include "report/progress_line.h"
#include "report/text.h"
#include "training/support.h"

namespace wengert::testing {
namespace {

using namespace report;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

TEST(RunningMean, WeighsItsValuesAndStartsAfresh) {
  RunningMean mean;
  mean.add(tensor(1.0F).to(device()), 3);
  mean.add(5);
  EXPECT_EQ(mean.take(), 2);
  EXPECT_TRUE(std::isnan(mean.take()));
  expect_error(ErrorKind::shape, {"scalar"}, [&] { mean.add(ones({2})); });
}

TEST(Progress, ShowsLossSpeedAndTimeLeft) {
  Progress progress{
      .label = "epoch 1", .unit = "images", .done = 250, .total = 1000, .seconds = 25, .loss = 0.5};
  EXPECT_EQ(progress_line(progress, {}), "epoch 1  25%  loss 0.5000  10 images/s  1:15 left");
  EXPECT_EQ(progress_line(progress, 79),
            "epoch 1  25% [=====>              ]  loss 0.5000  10 images/s  1:15 left");
  progress = {.unit = "steps", .done = 1000, .total = 1000, .seconds = 4000, .loss = 2e-5};
  EXPECT_EQ(progress_line(progress, {}), "100%  loss 2.00e-05  0.25 steps/s  took 1:06:40");
}

TEST(Progress, FitsAnyWidthOnOneLine) {
  for (int width = 0; width < 130; ++width) {
    const std::string line = progress_line({"époque\n\033 très longue", "images", 5, 7, 1e-3, NAN}, width);
    EXPECT_LE(character_count(line), width);
    EXPECT_EQ(printable(line), line);
    EXPECT_EQ(line.ends_with("left"), width >= 25) << line;
  }
}

TEST(Progress, LeavesOutWholePartsOnANarrowLine) {
  const Progress progress{"epoch 1", "images", 250, 1000, 25, 2.5e-5};
  EXPECT_EQ(progress_line(progress, 50), "epoch 1  25%  loss 2.50e-05  1:15 left");
  EXPECT_EQ(progress_line(progress, 37), " 25%  loss 2.50e-05  1:15 left");
  EXPECT_EQ(progress_line(progress, 19), " 25%  loss 2.50e-05");
  EXPECT_EQ(progress_line(progress, 18), " 25%");
}

TEST(Progress, WritesPlainLinesToAFile) {
  const Folder folder;
  std::FILE* out = std::fopen((folder / "log").c_str(), "w");
  {
    ProgressBar bar(1000, {.label = "run", .out = out});
    for (int step = 0; step < 1000; ++step) bar.advance(1, step);
    bar.print("done");
  }
  std::fclose(out);
  const std::string log = read_file(folder / "log");
  EXPECT_THAT(log,
              MatchesRegex("run   5%  loss 24.5000  [0-9.]+ items/s  [0-9:]+ left\n(run [ -~]+ left\n){18}"
                           "run 100%  loss 974.5000 [ -~]+ took [0-9:]+\ndone\n"));
  expect_error(ErrorKind::value, {"total is 0"}, [] { ProgressBar(0); });
}

TEST(Progress, RedrawsOneLineOnATerminalAndEndsItIfInterrupted) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_TRUE(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
  const winsize size{.ws_row = 24, .ws_col = 20};
  ioctl(screen, TIOCSWINSZ, &size);
  setenv("TERM", "xterm", 1);
  std::FILE* out = fdopen(open(ptsname(screen), O_WRONLY | O_NOCTTY), "w");
  {
    ProgressBar bar(4, {.out = out});
    bar.advance(1, 2.0);
    bar.print("note");
  }
  std::fclose(out);
  std::string shown;
  for (char byte = 0; read(screen, &byte, 1) == 1;) shown += byte;
  close(screen);
  const std::string erase = "\r\033[K", line = "\033[?7l 25%  loss 2.0000\033[?7h";
  EXPECT_EQ(shown, erase + line + erase + "note\r\n" + line + "\r\n");
}

std::vector<std::string> labels_of(const Axis& axis) {
  std::vector<std::string> labels;
  for (const Axis::Tick& tick : axis.ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(Plot, AxesRunBetweenRoundNumbers) {
  EXPECT_THAT(labels_of(Axis({0.05, 5})), ElementsAre("0", "1", "2", "3", "4", "5"));
  EXPECT_THAT(labels_of(Axis({-0.3, 0.1})), ElementsAre("-0.3", "-0.2", "-0.1", "0.0", "0.1"));
  EXPECT_THAT(labels_of(Axis({1e9, 2.4e9})), ElementsAre("1e+09", "1.2e+09", "1.4e+09", "1.6e+09", "1.8e+09",
                                                         "2e+09", "2.2e+09", "2.4e+09"));
  EXPECT_DOUBLE_EQ(Axis({0.05, 5}).fraction(2), 0.4);
}

TEST(Plot, WholePositionsGetWholeTicks) {
  EXPECT_THAT(labels_of(Axis({1, 2, 3}, Axis::Kind::position)), ElementsAre("1", "2", "3"));
  EXPECT_THAT(labels_of(Axis({1}, Axis::Kind::position)), ElementsAre("0", "1", "2"));
  EXPECT_THAT(labels_of(Axis({1, 2.5, 3}, Axis::Kind::position)),
              ElementsAre("1.0", "1.5", "2.0", "2.5", "3.0"));
}

TEST(Plot, ALogarithmicAxisShowsPowersOfTen) {
  EXPECT_THAT(labels_of(Axis({-0.7, -0.1}, Axis::Kind::exponent)), ElementsAre("0.1", "0.2", "0.5", "1"));
  EXPECT_THAT(labels_of(Axis({-7.5, 1}, Axis::Kind::exponent)),
              ElementsAre("1e-08", "1e-06", "0.0001", "0.01", "1", "100"));
  const std::string svg = to_svg({{.lines = {{"", {{0, 1}, {1, 10}, {2, 0}, {3, 100}}}}, .log_y = true}});
  // The frame runs from 61 to 496 across, and from 320 up to 40.
  EXPECT_THAT(svg, HasSubstr("\"M61.0 320.0L206.0 180.0M496.0 40.0\""));
}

TEST(Plot, ALabelKeepsItsColourFromPlotToPlot) {
  const Line training{"training", {{0, 0}}}, test{"test", {{0, 0}}};
  const std::string svg = to_svg({{.lines = {training, test}}, {.lines = {test}}});
  EXPECT_THAT(svg.substr(svg.rfind("<g ")),
              ::testing::AllOf(HasSubstr("#d55e00"), Not(HasSubstr("#0072b2"))));
}

TEST(Plot, ALongTitleShrinksToFit) {
  // The frame is 435 wide. At size 15, a character is taken to be 8.75.
  EXPECT_THAT(to_svg({{.title = std::string(100, 'x')}}), HasSubstr(R"(font-size="7.46">xxx)"));
  EXPECT_THAT(to_svg({{.title = "Loss"}}), HasSubstr(R"(font-size="15">Loss)"));
}

TEST(Plot, AxesHoldAnyFiniteValues) {
  const std::vector<double> cases[] = {
      {}, {0}, {-7, -7}, {-DBL_MAX, DBL_MAX}, {DBL_MAX}, {0, DBL_TRUE_MIN}, {1e16, 1e16 + 2}, {1, 1 + 1e-8}};
  for (const std::vector<double>& values : cases) {
    const Axis axis(values);
    for (const double value : values) EXPECT_NEAR(axis.fraction(value), 0.5, 0.5001);
    std::vector<std::string> labels = labels_of(axis);
    EXPECT_NEAR(labels.size(), 6, 3);
    EXPECT_EQ(std::adjacent_find(labels.begin(), labels.end()), labels.end());
  }
}

TEST(Plot, BreaksALineWhereItIsNotFinite) {
  const std::string svg =
      to_svg({{.lines = {{"", {{0, 0}, {1, 1}, {2, NAN}, {3, 3}, {INFINITY, 0}, {4, 4}, {5, 5}}}}}});
  // The frame runs from 47 to 496 across, and from 320 up to 40.
  EXPECT_THAT(svg, HasSubstr("\"M47.0 320.0L136.8 264.0M316.4 152.0M406.2 96.0L496.0 40.0\""));
  EXPECT_THAT(svg, Not(::testing::AnyOf(HasSubstr("nan"), HasSubstr("inf"))));
}

TEST(Plot, UsersTextStaysText) {
  const std::string text = "</text><b>&é\1\xFF\xED\xA0\x80{}";
  const std::string svg = to_svg({{text, text, text, {{text, {}}}}});
  const std::string expected = ">&lt;/text&gt;&lt;b&gt;&amp;é \uFFFD\uFFFD\uFFFD\uFFFD{}</text>";
  int count = 0;
  for (auto at = svg.find(expected); at != std::string::npos; at = svg.find(expected, at + 1)) ++count;
  EXPECT_EQ(count, 4);
}

TEST(Plot, SavesTheSameTextInAnyLocale) {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const Folder folder;
  const std::vector<Plot> plots{{.lines = {{"loss", {{0.5, 1234.5}, {1.5, 0.25}}}}}, {}};
  const std::locale usual = std::locale::global(std::locale(std::locale(), new Commas));
  save_svg(folder / "plot.svg", plots);
  std::locale::global(usual);
  EXPECT_EQ(read_file(folder / "plot.svg"), to_svg(plots));
  expect_error(ErrorKind::io, {"save_svg: cannot write"},
               [&] { save_svg(folder / "absent/plot.svg", plots); });
}

}  // namespace
}  // namespace wengert::testing
