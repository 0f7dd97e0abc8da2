#include <charconv>
#include <cmath>
#include <cstring>
#include <deque>
#include <set>

#include "io/json_tensors.h"
#include "io/limits.h"
#include "io/reading.h"
#include "io/tensor_fields.h"

namespace wengert::io {
namespace {

using Item = JsonItem::Kind;

/// An element or a complex part as the text gave it. Its type may come later, since editors sort keys.
struct Number {
  enum class Kind : std::uint8_t { boolean, integer, real, nan, unreadable };

  Kind kind;
  bool is_negative = false;  ///< Of a NaN.
  std::uint64_t bits = 0;    ///< Those of an i64 or a double, or a NaN's payload: 0 for the usual one.
};

template <class T>
bool parse_all(std::string_view text, T& value, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size();
}

Number real_number(double value) { return {Number::Kind::real, false, std::bit_cast<std::uint64_t>(value)}; }

/// What JSON has no number for is in a string. JavaScript's spellings are taken too.
Number number_in(std::string_view text) {
  if (std::int64_t value = 0; parse_all(text, value, 10))
    return {Number::Kind::integer, false, static_cast<std::uint64_t>(value)};
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text == "inf" || text == "Infinity") return real_number(is_negative ? -HUGE_VAL : HUGE_VAL);
  if (text == "nan" || text == "NaN") return {Number::Kind::nan, is_negative};
  constexpr std::string_view opening = "nan(0x";
  std::uint64_t payload = 0;
  const bool has_payload =
      text.starts_with(opening) && text.ends_with(')') &&
      parse_all(text.substr(opening.size(), text.size() - opening.size() - 1), payload, 16);
  return {has_payload && payload != 0 ? Number::Kind::nan : Number::Kind::unreadable, is_negative, payload};
}

/// JSON tools may write 2 as 2.0. A negative zero stays as it is, for its sign.
JsonItem with_whole_numbers(JsonItem item) {
  const bool is_whole = item.kind == Item::real && item.real == std::trunc(item.real) &&
                        std::abs(item.real) < max_exact_integer;
  if (is_whole && (item.real != 0 || !std::signbit(item.real))) {
    item.kind = Item::integer;
    item.integer = static_cast<std::int64_t>(item.real);
  }
  return item;
}

Number number_of(const JsonItem& item) {
  switch (item.kind) {
    case Item::boolean: return {Number::Kind::boolean, false, static_cast<std::uint64_t>(item.integer)};
    case Item::integer: return {Number::Kind::integer, false, static_cast<std::uint64_t>(item.integer)};
    case Item::real: return real_number(item.real);
    case Item::text: return number_in(item.text);
    default: return {Number::Kind::unreadable};
  }
}

std::optional<std::uint64_t> as_float(const Number& number, const FloatFormat& format) {
  if (number.kind == Number::Kind::nan && number.bits <= format.fraction_mask()) {
    return (number.is_negative ? format.sign_bit() : 0) | format.exponent_mask() |
           (number.bits == 0 ? format.quiet_bit() : number.bits);
  }
  if (number.kind != Number::Kind::integer && number.kind != Number::Kind::real) return {};
  const double value = number.kind == Number::Kind::real
                           ? std::bit_cast<double>(number.bits)
                           : static_cast<double>(static_cast<std::int64_t>(number.bits));
  const std::uint64_t bits = bits_of(value, format);
  if (std::isfinite(value) && (bits & format.exponent_mask()) == format.exponent_mask()) return {};
  return bits;
}

std::optional<std::uint64_t> as_integer(const Number& number, DType dtype) {
  if (number.kind == Number::Kind::real && std::bit_cast<double>(number.bits) == 0) return 0;
  if (number.kind != Number::Kind::integer) return {};
  const auto value = static_cast<std::int64_t>(number.bits);
  if ((dtype == u8 && !std::in_range<std::uint8_t>(value)) ||
      (dtype == i32 && !std::in_range<std::int32_t>(value)))
    return {};
  return value;
}

/// Nothing if `dtype` cannot hold the number.
std::optional<std::uint64_t> bits_as(const Number& number, DType dtype) {
  if (dtype == bool_) return number.kind == Number::Kind::boolean ? std::optional(number.bits) : std::nullopt;
  return is_integer(dtype) ? as_integer(number, dtype) : as_float(number, float_format(dtype));
}

/// Gathers the object of one tensor. Memory follows the values that are there, not the shape that is claimed.
class TensorReader {
 public:
  TensorReader(const std::string& path, const JsonItem& start)
      : path_(path), fields_(path, start, "values"), element_depth_(start.depth + 2) {}

  /// Returns whether `item` was the last.
  bool take(const JsonItem& item) {
    const TensorFields::Taken taken = fields_.take(item);
    if (taken == TensorFields::Taken::list_item) take_value(item);
    return taken == TensorFields::Taken::last;
  }

  const std::string& name() const { return fields_.name; }

  Tensor finish() const {
    const Spec spec{fields_.shape, dtype()};
    if (is_complex(spec.dtype) ? pairs_ != count_ : pairs_ != 0) reject_nesting();
    if (!stored_size(spec.shape, {spec.dtype}) || element_count(spec.shape) != count_)
      reject(ErrorKind::format, path_, "{} is {}, but has {} values.", shown(name()), spec, count_);
    return read_tensor(path_, spec.shape, {spec.dtype}, std::endian::little, [&](std::span<std::byte> bytes) {
      const DType part = real_type(spec.dtype);
      std::size_t offset = 0;
      for (const Number& number : numbers_) {
        const std::optional<std::uint64_t> bits = bits_as(number, part);
        if (!bits) {
          reject(ErrorKind::format, path_, "value {} of {}, counting from 0, is not one that {} can hold.",
                 offset / size_of(spec.dtype), shown(name()), spec.dtype);
        }
        std::memcpy(&bytes[offset], &*bits, size_of(part));
        offset += size_of(part);
      }
    });
  }

 private:
  void take_value(const JsonItem& item) {
    const bool is_element = item.depth == element_depth_;
    if (item.kind == Item::object || (item.kind == Item::list && !is_element)) reject_nesting();
    if (item.kind == Item::end) {
      if (std::ssize(numbers_) != count_ + ++pairs_) reject_nesting();
      return;
    }
    if (is_element) ++count_;
    if (item.kind != Item::list) numbers_.push_back(number_of(item));
  }

  DType dtype() const {
    for (const DType dtype : all_dtypes) {
      if (wengert::name(dtype) == fields_.dtype) return dtype;
    }
    fields_.reject_dtype();
  }

  [[noreturn]] void reject_nesting() const {
    reject(ErrorKind::format, path_,
           "the values of {} must be one flat list, of [real, imaginary] pairs if they are complex.",
           shown(name()));
  }

  const std::string& path_;
  TensorFields fields_;
  int element_depth_;
  std::int64_t count_ = 0, pairs_ = 0;  // All elements, and those that were pairs.
  std::deque<Number> numbers_;
};

/// Text has to be parsed in order, so every tensor is made when the file is opened.
class JsonFile final : public TensorFile {
 public:
  explicit JsonFile(const Input& input) : TensorFile(input) {
    const std::string start = input.text(0, signature_size);
    if (start.empty() || !explain_file(start).empty()) reject_foreign(path(), "a JSON", start);
    if (input.size() > max_json_size)
      reject(ErrorKind::format, path(), "it has {} bytes, and the limit for JSON is {}.", input.size(),
             max_json_size);
    check_json_limits(input, 0, input.size());
    parse_json(path(), "it", input.text(0, input.size()),
               [&](const JsonItem& item) { take(with_whole_numbers(item)); });
    if (keys_.size() < 3) reject_other_json();
    set_entries(std::move(found_));
  }

  Tensor read(const Entry& entry) const override { return tensors_[entry.begin]; }

 private:
  void take(const JsonItem& item) {
    if (reader_) {
      if (reader_->take(item)) finish_tensor();
    } else if (item.kind == Item::end) {
      return;
    } else if (item.depth == 2) {
      reader_.emplace(path(), item);
    } else if (item.depth == 0 ? item.kind != Item::object : !take_outer_field(item)) {
      reject_other_json();
    }
  }

  /// Returns whether the format has such a field.
  bool take_outer_field(const JsonItem& item) {
    if (!keys_.emplace(item.key).second)
      reject(ErrorKind::format, path(), "it has {} twice.", shown(item.key));
    if (item.key == "version" && item.kind == Item::integer)
      return read_version(path(), "JSON", std::to_string(item.integer), json_version) > 0;
    return item.key == "format" ? item.text == json_format_name
                                : item.key == "tensors" && item.kind == Item::object;
  }

  void finish_tensor() {
    const Tensor tensor = reader_->finish();
    found_.push_back({reader_->name(), {tensor.dtype()}, tensor.shape(), std::ssize(tensors_)});
    tensors_.push_back(tensor);
    reader_.reset();
  }

  [[noreturn]] void reject_other_json() const {
    reject(
        ErrorKind::format, path(),
        "it is not the JSON that save writes, which is\n"
        R"(  {{"format": "{}", "version": {}, "tensors": {{"x": {{"dtype": "f32", "shape": [2], "values": [1, 2]}}}}}})",
        json_format_name, json_version);
  }

  std::set<std::string> keys_;
  std::optional<TensorReader> reader_;
  std::vector<Entry> found_;
  std::vector<Tensor> tensors_;
};

}  // namespace

std::unique_ptr<TensorFile> open_json(const Input& input) { return std::make_unique<JsonFile>(input); }

}  // namespace wengert::io
