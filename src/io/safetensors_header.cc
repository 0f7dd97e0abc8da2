#include "io/safetensors_header.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/checksum.h"
#include "io/limits.h"
#include "io/reading.h"
#include "io/tensor_fields.h"

namespace wengert::io {
namespace {

constexpr int latest_version = 2, first_version_with_checksums = 2;

constexpr auto metadata_key = "__metadata__", version_key = "wengert.version";
constexpr auto checksum_key = "wengert.checksum", checksums_key = "wengert.checksums";

// The checksums have fixed places, so that the header's can cover every byte after it.
constexpr std::string_view before_checksum = R"({"__metadata__":{"wengert.checksum":")";
constexpr std::string_view before_checksums = R"(","wengert.checksums":")";
constexpr std::size_t checksum_end = before_checksum.size() + Checksum::digits;

// The format has no c128, so one is stored as F64 with a last axis of two parts, and marked in the metadata.
std::string complex_key(const std::string& name) { return "wengert.complex." + name; }

using Specials = FloatFormat::Specials;
constexpr FloatFormat e2m1{2, 1, 1, Specials::none}, e2m3{2, 3, 1, Specials::none},
    e3m2{3, 2, 3, Specials::none};
constexpr FloatFormat e4m3{4, 3, 7, Specials::nan_at_top}, e5m2{5, 2, 15},
    e8m0{8, 0, 127, Specials::nan_at_top};
constexpr FloatFormat e4m3fnuz{4, 3, 8, Specials::nan_at_negative_zero};
constexpr FloatFormat e5m2fnuz{5, 2, 16, Specials::nan_at_negative_zero};

struct NamedEncoding {
  std::string_view name;
  Encoding encoding;
};
// The first row for a DType is the one that it is written as.
constexpr NamedEncoding encodings[] = {
    {"BOOL", {bool_}},
    {"U8", {u8}},
    {"I32", {i32}},
    {"I64", {i64}},
    {"F16", {f16}},
    {"BF16", {bf16}},
    {"F32", {f32}},
    {"F64", {f64}},
    {"C64", {c64}},
    {"F64", {c128}},
    {"I8", {i32, 8}},
    {"I16", {i32, 16}},
    {"U16", {i32, 16, true}},
    {"U32", {i64, 32, true}},
    {"U64", {i64, 64, true}},
    {"F4", {bf16, 4, false, &e2m1}},
    {"F6_E2M3", {bf16, 6, false, &e2m3}},
    {"F6_E3M2", {bf16, 6, false, &e3m2}},
    {"F8_E4M3", {bf16, 8, false, &e4m3}},
    {"F8_E5M2", {bf16, 8, false, &e5m2}},
    {"F8_E8M0", {bf16, 8, false, &e8m0}},
    {"F8_E4M3FNUZ", {bf16, 8, false, &e4m3fnuz}},
    {"F8_E5M2FNUZ", {bf16, 8, false, &e5m2fnuz}},
};

/// Collects entries as the parser meets them, and stops at the first thing that the format does not allow.
class HeaderReader {
 public:
  explicit HeaderReader(const std::string& path) : path_(path) {}

  Header header;
  int version = 0;  ///< If another program wrote the file.

  void take(const JsonItem& item) {
    if (fields_) return take_of_tensor(item);
    if (item.depth == 2) return take_of_metadata(item);
    if (item.depth == 0 || item.kind == Item::end) return;
    if (item.key != metadata_key) {
      fields_.emplace(path_, item, "data_offsets");
      offsets_ = {};
    } else if (std::exchange(has_metadata_, true) || (item.kind != Item::object && item.kind != Item::null)) {
      reject(ErrorKind::format, path_, "its metadata is not one object.");
    }
  }

 private:
  using Item = JsonItem::Kind;

  void take_of_metadata(const JsonItem& item) {
    if (item.kind != Item::text)
      reject(ErrorKind::format, path_, "its metadata {} is not a string.", shown(item.key));
    if (!header.metadata.emplace(item.key, item.text).second)
      reject(ErrorKind::format, path_, "its metadata has {} twice.", shown(item.key));
    // At once, since what follows in a newer file may make no sense here.
    if (item.key == version_key) version = read_version(path_, "checkpoint", item.text, latest_version);
  }

  void take_of_tensor(const JsonItem& item) {
    const TensorFields::Taken taken = fields_->take(item);
    if (taken == TensorFields::Taken::list_item) {
      if (item.kind != Item::integer || item.integer < 0 || offsets_.size() == 2) fields_->reject_field();
      offsets_.push_back(item.integer);
    }
    if (taken != TensorFields::Taken::last) return;
    if (offsets_.size() != 2)
      reject(ErrorKind::format, path_, "it gives {} a bad data_offsets.", shown(fields_->name));
    const auto* row = std::ranges::find(encodings, fields_->dtype, &NamedEncoding::name);
    if (row == std::end(encodings)) fields_->reject_dtype();
    header.entries.push_back(
        {std::move(fields_->name), row->encoding, fields_->shape, offsets_[0], offsets_[1]});
    fields_.reset();
  }

  const std::string& path_;
  bool has_metadata_ = false;
  std::optional<TensorFields> fields_;
  Dims offsets_;
};

/// The format forbids gaps and overlaps, so a file can hide nothing, and can ask for no more memory than its
/// size allows.
void check_coverage(const std::string& path, const std::vector<Entry>& entries, std::int64_t data_size) {
  std::vector<const Entry*> in_order;
  in_order.reserve(entries.size());
  for (const Entry& entry : entries) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const Entry* entry) { return std::pair(entry->begin, entry->end); });
  std::int64_t covered = 0;
  for (const Entry* entry : in_order) {
    if (stored_size(entry->shape, entry->encoding) != entry->end - entry->begin) {
      reject(ErrorKind::format, path, "{} has {} bytes, which is wrong for {}.", shown(entry->name),
             entry->end - entry->begin, Spec{entry->shape, entry->encoding.dtype});
    }
    if (entry->begin != covered) {
      reject(ErrorKind::format, path, "the data of {} {}.", shown(entry->name),
             entry->begin < covered ? "overlaps another tensor's" : "follows a gap");
    }
    covered = entry->end;
  }
  if (covered != data_size) {
    reject(ErrorKind::format, path, "it is {}: its tensors take {} bytes, and there are {}.",
           covered > data_size ? "truncated" : "too long", covered, data_size);
  }
}

void join_complex_parts(const std::string& path, Entry& entry) {
  if (entry.encoding.dtype != f64 || entry.shape.empty() || entry.shape.back() != 2)
    reject(ErrorKind::format, path, "{} is marked as complex, but is not pairs of f64.", shown(entry.name));
  entry.encoding = {c128};
  entry.shape = entry.shape.without(entry.shape.size() - 1);
}

std::string checksum_of_header(std::string_view text) {
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(text.substr(checksum_end))));
  return checksum.finish();
}

bool is_sealed(std::string_view text) {
  return text.starts_with(before_checksum) && text.size() > checksum_end &&
         text.substr(before_checksum.size(), Checksum::digits) == checksum_of_header(text);
}

}  // namespace

Header parse_header(const std::string& path, std::string_view text, std::int64_t data_size) {
  HeaderReader reader(path);
  parse_json(path, "its header", text, [&](const JsonItem& item) { reader.take(item); });
  Header header = std::move(reader.header);
  // Either sign is enough, so that damage to one cannot switch the check off.
  if (reader.version >= first_version_with_checksums || header.metadata.contains(checksum_key)) {
    header.checksums = std::move(header.metadata[checksums_key]);
    if (!is_sealed(text) || header.checksums.size() != header.entries.size() * Checksum::digits)
      reject_damaged(path, "its header");
  }
  check_coverage(path, header.entries, data_size);
  for (Entry& entry : header.entries) {
    if (header.metadata.contains(complex_key(entry.name))) join_complex_parts(path, entry);
  }
  return header;
}

std::string format_header(const std::vector<Entry>& entries, const Metadata& metadata) {
  // Hugging Face's loaders ask for "format", and "pt" stands for PyTorch's layouts.
  std::string text = fmt::format(
      R"({}{}{}{}","{}":"{}","format":"pt")", before_checksum, std::string(Checksum::digits, '0'),
      before_checksums, std::string(entries.size() * Checksum::digits, '0'), version_key, latest_version);
  for (const auto& [key, value] : metadata)
    text += fmt::format(",{}:{}", json_string(key), json_string(value));
  std::string tensors;
  for (const Entry& entry : entries) {
    if (entry.name == metadata_key) fail(ErrorKind::value, "safetensors reserves the name {}.", metadata_key);
    const DType dtype = entry.encoding.dtype;
    Shape shape = entry.shape;
    if (dtype == c128) {
      shape.push_back(2);
      text += fmt::format(R"(,{}:"c128")", json_string(complex_key(entry.name)));
    }
    const auto* row =
        std::ranges::find(encodings, dtype, [](const NamedEncoding& row) { return row.encoding.dtype; });
    tensors +=
        fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", json_string(entry.name),
                    row->name, fmt::join(shape.begin(), shape.end(), ","), entry.begin, entry.end);
  }
  text.append("}").append(tensors).append("}");
  text.append(-text.size() % 8, ' ');
  if (std::ssize(text) > max_safetensors_header) {
    fail(ErrorKind::value, "the names, shapes and metadata take {} bytes, and the limit is {}.", text.size(),
         max_safetensors_header);
  }
  return text;
}

void seal_header(std::string& text, std::string_view checksums) {
  if (!checksums.empty()) text.replace(checksum_end + before_checksums.size(), checksums.size(), checksums);
  text.replace(before_checksum.size(), Checksum::digits, checksum_of_header(text));
}

void reject_damaged(const std::string& path, std::string_view part) {
  reject(ErrorKind::format, path,
         "it is damaged: {} does not match its checksum.\n"
         "  If another program has rewritten the file, have it leave out Wengert's version and checksums.",
         part);
}

}  // namespace wengert::io
