#include "wengert/report/tensorboard.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/fail.h"
#include "report/records.h"
#include "report/text.h"
#include "wengert/io/atomic_file.h"

namespace wengert::report {
namespace {

// The numbers of the fields in TensorBoard's event.proto, summary.proto and tensor.proto.
namespace event {
constexpr int wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7;
}
namespace session_log {
constexpr int status = 1, started = 1;
}
namespace summary {
constexpr int value = 1, tag = 1, simple_value = 2, histogram = 5, tensor = 8, metadata = 9;
constexpr int plugin_data = 1, plugin_name = 1;
}  // namespace summary
namespace histogram {
constexpr int min = 1, max = 2, count = 3, sum = 4, sum_of_squares = 5, right_edges = 6, bins = 7;
}
namespace tensor_proto {
constexpr int dtype = 1, strings = 8, string_dtype = 7;
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Message event_at(std::int64_t step) {
  return Message().add_double(event::wall_time, seconds_since_1970()).add_integer(event::step, step);
}

std::string summary_event(std::string_view tag, Message value, std::int64_t step) {
  // A tag that is not UTF-8 would make the whole event unreadable.
  value.add_bytes(summary::tag, printable(tag));
  return event_at(step).add_message(event::summary, Message().add_message(summary::value, value)).bytes();
}

void check_real(const Tensor& values) {
  if (is_complex(values.dtype())) fail(ErrorKind::type, "the values must be real, not {}.", values.dtype());
}

Message histogram_of(const std::vector<double>& values) {
  const auto [low, high] = std::ranges::minmax(values);
  const int count = low == high ? 1 : 30;  // As many as TensorBoard draws.
  std::vector<double> right_edges(count), bins(count);
  for (int i = 0; i < count; ++i) right_edges[i] = std::lerp(low, high, (i + 1.0) / count);
  for (const double value : values) {
    // A guess, which rounding or overflow may spoil, is far quicker than a search.
    const double guess = (value - low) / (high - low) * count;
    int bin = guess < count ? static_cast<int>(guess) : count - 1;
    while (bin > 0 && value < right_edges[bin - 1]) --bin;
    while (bin < count - 1 && value >= right_edges[bin]) ++bin;
    ++bins[bin];
  }
  return Message()
      .add_double(histogram::min, low)
      .add_double(histogram::max, high)
      .add_double(histogram::count, static_cast<double>(values.size()))
      .add_double(histogram::sum, std::accumulate(values.begin(), values.end(), 0.0))
      .add_double(histogram::sum_of_squares,
                  std::inner_product(values.begin(), values.end(), values.begin(), 0.0))
      .add_doubles(histogram::right_edges, right_edges)
      .add_doubles(histogram::bins, bins);
}

[[noreturn]] void fail_to_write(const std::string& path) {
  fail(ErrorKind::io, "cannot write {}: {}.", path, std::generic_category().message(errno));
}

}  // namespace

EventWriter::EventWriter(const std::string& folder, std::int64_t first_step, Caller caller) {
  CallScope scope("EventWriter", caller);
  make_folder(folder);
  // TensorBoard reads a folder's files in the order of their names.
  path_ = std::filesystem::path(folder) /
          fmt::format("events.out.tfevents.{:.6f}.{}", seconds_since_1970(), ::getpid());
  file_.reset(std::fopen(path_.c_str(), "wbxe"));
  if (!file_) fail_to_write(path_);
  write(event_at(0).add_bytes(event::file_version, "brain.Event:2").bytes());
  const Message start = Message().add_integer(session_log::status, session_log::started);
  write(event_at(first_step).add_message(event::session_log, start).bytes());
}

void EventWriter::add_scalar(std::string_view tag, const Tensor& value, std::int64_t step, Caller caller) {
  CallScope scope("add_scalar", caller);
  check_real(value);
  write(summary_event(tag, Message().add_float(summary::simple_value, value.item<float>()), step));
}

void EventWriter::add_histogram(std::string_view tag, const Tensor& values, std::int64_t step,
                                Caller caller) {
  CallScope scope("add_histogram", caller);
  check_real(values);
  std::vector<double> finite = values.to_vector<double>();
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  if (finite.empty()) fail(ErrorKind::value, "\"{}\" has no finite values.", tag);
  write(summary_event(tag, Message().add_message(summary::histogram, histogram_of(finite)), step));
}

void EventWriter::add_text(std::string_view tag, std::string_view text, std::int64_t step, Caller caller) {
  CallScope scope("add_text", caller);
  const Message plugin = Message().add_bytes(summary::plugin_name, "text");
  const Message content = Message()
                              .add_integer(tensor_proto::dtype, tensor_proto::string_dtype)
                              .add_bytes(tensor_proto::strings, text);
  const Message value =
      Message()
          .add_message(summary::metadata, Message().add_message(summary::plugin_data, plugin))
          .add_message(summary::tensor, content);
  write(summary_event(tag, value, step));
}

void EventWriter::write(std::string_view event) {
  const std::string record = framed(event);
  if (std::fwrite(record.data(), record.size(), 1, file_.get()) != 1 || std::fflush(file_.get()) != 0)
    fail_to_write(path_);
}

}  // namespace wengert::report
