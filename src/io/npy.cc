#include "io/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "io/limits.h"
#include "io/reading.h"
#include "wengert/io/exchange.h"
#include "wengert/tensor/rearrange.h"

namespace wengert::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::int64_t version_size = 2;

struct TypeCode {
  std::string_view code;
  Encoding encoding;
};
// The first row for a DType is the one that it is written as.
constexpr TypeCode type_codes[] = {{"b1", {bool_}},         {"u1", {u8}},           {"i4", {i32}},
                                   {"i8", {i64}},           {"f2", {f16}},          {"f4", {f32}},
                                   {"f8", {f64}},           {"c8", {c64}},          {"c16", {c128}},
                                   {"i1", {i32, 8}},        {"i2", {i32, 16}},      {"u2", {i32, 16, true}},
                                   {"u4", {i64, 32, true}}, {"u8", {i64, 64, true}}};

/// Reads the Python dictionary of a header, and evaluates nothing in it:
///
///     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class DictionaryReader {
 public:
  DictionaryReader(const std::string& path, std::string_view text) : path_(path), text_(text), rest_(text) {}

  NpyHeader read() {
    constexpr std::string_view keys[] = {"descr", "fortran_order", "shape"};
    std::vector<std::string_view> seen;
    require(accept("{"));
    read_list("}", [&] {
      const std::string_view key = seen.emplace_back(read_string());
      require(accept(":"));
      if (key == keys[0]) return read_type();
      if (key == keys[2]) return read_shape();
      header_.is_fortran_order = accept("True");
      require(header_.is_fortran_order || accept("False"));
    });
    skip_space();
    std::ranges::sort(seen);
    require(rest_.empty() && std::ranges::equal(seen, keys));
    return header_;
  }

 private:
  void require(bool holds) const {
    if (!holds) reject(ErrorKind::format, path_, "its header is corrupt: {}.", shown(text_));
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    const bool is_next = rest_.starts_with(token);
    if (is_next) rest_.remove_prefix(token.size());
    return is_next;
  }

  /// Items with commas between them, and perhaps one after.
  void read_list(std::string_view closer, FunctionRef<void()> read_item) {
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) return require(accept(closer));
    }
  }

  std::string_view read_string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    require(quote == "\"" || accept(quote));
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    require(accept(quote));
    return text;
  }

  void read_shape() {
    require(accept("("));
    read_list(")", [&] {
      skip_space();
      std::int64_t length = -1;
      rest_.remove_prefix(std::from_chars(rest_.data(), rest_.data() + rest_.size(), length).ptr -
                          rest_.data());
      require(length >= 0);
      accept("L");  // Python 2 marked long integers so.
      if (header_.shape.size() == max_rank)
        reject(ErrorKind::format, path_, "its shape has more axes than the limit of {}.", max_rank);
      header_.shape.push_back(length);
    });
  }

  void read_type() {
    if (accept("[")) {
      reject(ErrorKind::format, path_,
             "it is a structured array, which no tensor can hold.\n"
             "  Save its fields one by one with numpy.savez.");
    }
    const std::string_view description = read_string();
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (description.starts_with('>')) header_.order = std::endian::big;
    if (code.starts_with('O')) {
      reject(ErrorKind::format, path_,
             "it is an array of objects, which is a Python pickle, and loading one can run any code.\n"
             "  If you trust it, open it in Python and write its arrays of numbers with numpy.savez.");
    }
    const auto* row = std::ranges::find(type_codes, code, &TypeCode::code);
    if (row == std::end(type_codes)) {
      reject(ErrorKind::format, path_, "no tensor can hold its type, {}.\n  Convert it in NumPy with astype.",
             shown(description));
    }
    header_.encoding = row->encoding;
  }

  const std::string& path_;
  std::string_view text_, rest_;
  NpyHeader header_;
};

std::string format_npy_header(const Shape& shape, DType dtype) {
  const auto* row =
      std::ranges::find(type_codes, dtype, [](const TypeCode& row) { return row.encoding.dtype; });
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(dtype) == 1 ? '|' : '<', row->code,
                                 fmt::join(shape.begin(), shape.end(), ", "), shape.size() == 1 ? "," : "");
  // Version 1.0 has two bytes for the length. Spaces and a line feed bring the data to a multiple of 64.
  text.append(-(magic.size() + version_size + 2 + text.size() + 1) % 64, ' ').append("\n");
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} + text;
}

class NpyFile final : public TensorFile {
 public:
  explicit NpyFile(const Input& input) : TensorFile(input) {
    std::int64_t offset = 0;
    header_ = read_npy_header(path(), input.size(), [&](std::span<std::byte> bytes) {
      input.read(offset, bytes);
      offset += std::ssize(bytes);
    });
    set_entries({{"", header_.encoding, header_.shape, offset}});
  }

  Tensor read(const Entry& entry) const override {
    return read_npy_data(path(), header_,
                         [&](std::span<std::byte> bytes) { input_.read(entry.begin, bytes); });
  }

 private:
  NpyHeader header_;
};

}  // namespace

NpyHeader read_npy_header(const std::string& path, std::int64_t size, ReadNext read) {
  std::int64_t left = size;
  const auto take = [&](std::int64_t count) {
    if (count > left) reject(ErrorKind::format, path, "it is truncated within its header.");
    std::string text(count, '\0');
    read(std::as_writable_bytes(std::span(text)));
    left -= count;
    return text;
  };
  if (const std::string start = take(std::min(left, std::ssize(magic))); start != magic)
    reject_foreign(path, "an .npy", start + take(std::min<std::int64_t>(left, signature_size)));
  const int version = static_cast<std::uint8_t>(take(version_size)[0]);
  if (version < 1 || version > 3)
    reject(ErrorKind::format, path, "it has version {} of NumPy's format, and Wengert reads 1 to 3.",
           version);

  const std::string length_bytes = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_npy_header)
    reject(ErrorKind::format, path, "its header claims {} bytes, and the limit is {}.", length,
           max_npy_header);
  const NpyHeader header = DictionaryReader(path, take(length)).read();

  const std::optional<std::int64_t> needed = stored_size(header.shape, header.encoding);
  if (!needed) reject(ErrorKind::format, path, "no tensor can have its shape, {}.", header.shape);
  if (*needed != left) {
    reject(ErrorKind::format, path, "it is {}: the shape {} takes {} bytes, and there are {}.",
           *needed > left ? "truncated" : "too long", header.shape, *needed, left);
  }
  return header;
}

Tensor read_npy_data(const std::string& path, const NpyHeader& header, ReadNext read) {
  if (!header.is_fortran_order) return read_tensor(path, header.shape, header.encoding, header.order, read);
  Dims shape, axes;
  for (int axis = header.shape.size() - 1; axis >= 0; --axis) {
    shape.push_back(header.shape[axis]);
    axes.push_back(axis);
  }
  return contiguous(transpose(read_tensor(path, shape, header.encoding, header.order, read), axes));
}

NpyBlocks::NpyBlocks(const Tensor& tensor) : is_bf16_(tensor.dtype() == bf16), data_(tensor) {
  const DType stored = is_bf16_ ? f32 : tensor.dtype();
  header_ = format_npy_header(tensor.shape(), stored);
  size_ = std::ssize(header_) + tensor.size() * size_of(stored);
}

std::span<const std::byte> NpyBlocks::next() {
  if (!std::exchange(is_started_, true)) return std::as_bytes(std::span(header_));
  const std::span<const std::byte> block = data_.next();
  if (!is_bf16_) return block;
  // A bf16 is the upper half of an f32.
  widened_.assign(2 * block.size(), std::byte{0});
  for (std::size_t offset = 0; offset < block.size(); offset += 2)
    std::memcpy(&widened_[2 * offset + 2], &block[offset], 2);
  return widened_;
}

std::unique_ptr<TensorFile> open_npy(const Input& input) { return std::make_unique<NpyFile>(input); }

void write_npy(Output& output, const NamedTensors& tensors) {
  if (tensors.size() != 1) {
    fail(ErrorKind::value, "an .npy file holds one tensor, and there are {}. Name it .npz or .safetensors.",
         tensors.size());
  }
  NpyBlocks blocks(tensors.begin()->second);
  for (auto block = blocks.next(); !block.empty(); block = blocks.next()) output.append(block);
}

}  // namespace wengert::io
