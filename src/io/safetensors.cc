#include "io/safetensors.h"

#include <algorithm>
#include <cstring>

#include "io/blocks.h"
#include "io/checksum.h"
#include "io/json.h"
#include "io/limits.h"
#include "io/reading.h"

namespace wengert::io {
namespace {

/// The header's size comes first.
constexpr std::int64_t header_start = sizeof(std::uint64_t);

std::int64_t read_header_size(const Input& input) {
  const std::string start = input.text(0, signature_size);
  if (start.size() <= header_start || start[header_start] != '{')
    reject_foreign(input.path(), "a safetensors", start);
  std::uint64_t size = 0;
  std::memcpy(&size, start.data(), sizeof size);
  if (size > max_safetensors_header) {
    if (!explain_file(start).empty()) reject_foreign(input.path(), "a safetensors", start);
    reject(ErrorKind::format, input.path(), "its header claims {} bytes, and the limit is {}.", size,
           max_safetensors_header);
  }
  if (header_start + size > input.size())
    reject(ErrorKind::format, input.path(), "it is truncated within its header.");
  return static_cast<std::int64_t>(size);
}

}  // namespace

SafetensorsFile::SafetensorsFile(const Input& input, const LineLimit& lines) : TensorFile(input) {
  const std::int64_t size = read_header_size(input);
  data_start_ = header_start + size;
  check_json_limits(input, header_start, size, lines);
  Header header = parse_header(path(), input.text(header_start, size), input.size() - data_start_);
  set_entries(std::move(header.entries));
  metadata_ = std::move(header.metadata);
  checksums_ = std::move(header.checksums);
}

Tensor SafetensorsFile::read(const Entry& entry) const {
  return read_tensor(
      path(), entry.shape, entry.encoding, std::endian::little, [&](std::span<std::byte> bytes) {
        const std::int64_t start = data_start_ + entry.begin;
        if (checksums_.empty()) return input_.read(start, bytes);
        Checksum checksum;
        for (std::int64_t done = 0; done < std::ssize(bytes); done += block_size) {
          const auto block = bytes.subspan(done, std::min(block_size, std::ssize(bytes) - done));
          input_.read(start + done, block);
          checksum.add(block);
        }
        if (checksums_.compare(entry.position * Checksum::digits, Checksum::digits, checksum.finish()) != 0)
          reject_damaged(path(), shown(entry.name));
      });
}

void write_safetensors(Output& output, const NamedTensors& tensors, const Metadata& metadata) {
  std::vector<Entry> entries;
  std::vector<std::pair<Entry*, const Tensor*>> in_order;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    entries.push_back(
        {.name = name, .encoding = {tensor.dtype()}, .shape = tensor.shape(), .position = entries.size()});
    in_order.emplace_back(&entries.back(), &tensor);
  }
  // Gaps are forbidden, so the widest types go first: then every tensor is aligned for readers that map the
  // file.
  std::ranges::stable_sort(in_order, std::greater(),
                           [](const auto& item) { return item.first->encoding.bits; });
  std::int64_t offset = 0;
  for (const auto& [entry, tensor] : in_order) {
    entry->begin = offset;
    entry->end = offset += tensor->size() * size_of(tensor->dtype());
  }

  std::string header = format_header(entries, metadata);
  const std::uint64_t header_size = header.size();
  output.append(std::as_bytes(std::span(&header_size, 1)));
  output.append(header);
  std::string checksums(entries.size() * Checksum::digits, '0');
  Checksum checksum;
  for (const auto& [entry, tensor] : in_order) {
    Blocks blocks(*tensor);
    for (auto block = blocks.next(); !block.empty(); block = blocks.next()) {
      checksum.add(block);
      output.append(block);
    }
    checksums.replace(entry->position * Checksum::digits, Checksum::digits, checksum.finish());
  }
  seal_header(header, checksums);
  output.overwrite(header_start, std::as_bytes(std::span(header)));
}

}  // namespace wengert::io
