#include "wengert/report/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "base/fail.h"
#include "report/progress_line.h"
#include "wengert/distributed/ranks.h"

namespace wengert::report {
namespace {

// Seconds between drawings: slow enough to read on a terminal, and rare enough for a log.
constexpr double terminal_interval = 0.2, log_interval = 30;
constexpr int log_lines_per_run = 20;

constexpr auto erase_line = "\r\033[K";

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool is_terminal(std::FILE* out) {
  const char* kind = std::getenv("TERM");
  return ::isatty(::fileno(out)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// Asked at each drawing, since a window can be resized. The last column stays free for the cursor.
int usable_width(std::FILE* terminal) {
  winsize size{};
  ::ioctl(::fileno(terminal), TIOCGWINSZ, &size);
  return (size.ws_col > 0 ? size.ws_col : 80) - 1;
}

/// With wrapping turned off, characters of double width cannot push the line onto a second one.
std::string unwrapped(const std::string& line) { return "\033[?7l" + line + "\033[?7h"; }

}  // namespace

ProgressBar::ProgressBar(std::int64_t total, ProgressOptions options, Caller caller)
    : options_(std::move(options)),
      total_(total),
      done_(options_.done_before),
      start_time_(now()),
      draw_time_(start_time_) {
  CallScope scope("ProgressBar", caller);
  if (total < 1) fail(ErrorKind::value, "the total is {}, but must be at least 1.", total);
  if (done_ < 0) fail(ErrorKind::value, "done_before is {}, but cannot be negative.", done_);
  if (options_.out == nullptr) fail(ErrorKind::value, "the output stream is null.");
  on_terminal_ = is_terminal(options_.out);
}

ProgressBar::~ProgressBar() {
  if (!open_line_.empty()) write("\n");
}

void ProgressBar::advance(std::int64_t items, const Tensor& loss, Caller caller) {
  CallScope scope("advance", caller);
  if (items < 0) fail(ErrorKind::value, "the count is {}, but cannot be negative.", items);
  if (loss.defined()) recent_loss_.add(loss, items);
  if (is_due(std::exchange(done_, done_ + items))) draw();
}

void ProgressBar::print(std::string_view line) {
  write(fmt::format("{}{}\n{}", open_line_.empty() ? "" : erase_line, line, open_line_));
}

bool ProgressBar::is_due(std::int64_t done_before) const {
  if (done_before >= total_) return false;
  if (done_ >= total_) return true;
  const double waited = now() - draw_time_;
  if (on_terminal_) return done_before == options_.done_before || waited >= terminal_interval;
  return waited >= log_interval ||
         done_ * log_lines_per_run / total_ > done_before * log_lines_per_run / total_;
}

void ProgressBar::draw() {
  // Reading the loss waits for the device, so the clock is read after it.
  if (recent_loss_.weight() > 0) shown_loss_ = recent_loss_.take();
  draw_time_ = now();
  const Progress progress{options_.label, options_.unit,       done_, total_, draw_time_ - start_time_,
                          shown_loss_,    options_.done_before};
  if (!on_terminal_) return write(progress_line(progress, std::nullopt) + "\n");
  open_line_ = unwrapped(progress_line(progress, usable_width(options_.out)));
  write(erase_line + (done_ < total_ ? open_line_ : std::exchange(open_line_, "") + "\n"));
}

// A run is worth more than its display, so a failed write is no error.
void ProgressBar::write(const std::string& text) const {
  if (distributed::rank() != 0) return;
  std::fwrite(text.data(), 1, text.size(), options_.out);
  std::fflush(options_.out);
}

}  // namespace wengert::report
