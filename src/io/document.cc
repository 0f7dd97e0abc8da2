#include "io/document.h"

#include "io/reading.h"
#include "io/safetensors.h"

namespace wengert::io {
namespace {

constexpr auto kind_key = "wengert.kind", kind_version_key = "wengert.kind.version";

bool is_reserved(const std::string& key) { return key == "format" || key.starts_with("wengert."); }

Metadata metadata_of(Kind kind, const Document& document) {
  Metadata metadata = document.metadata;
  for (const auto& [key, value] : metadata) {
    if (is_reserved(key)) fail(ErrorKind::value, "the metadata key \"{}\" is reserved.", key);
  }
  metadata[kind_key] = kind.name;
  metadata[kind_version_key] = std::to_string(kind.version);
  return metadata;
}

Document read(const Input& input, Kind kind) {
  const SafetensorsFile file(input, kind.lines);
  Document document{.tensors = {}, .metadata = file.metadata()};
  if (document.metadata[kind_key] != kind.name)
    reject(ErrorKind::format, input.path(), "it holds tensors, but no {}.", kind.name);
  document.version = read_version(input.path(), kind.name, document.metadata[kind_version_key], kind.version);
  std::erase_if(document.metadata, [](const auto& item) { return is_reserved(item.first); });
  document.tensors = file.read_all();
  return document;
}

}  // namespace

void write_document(const std::string& path, Kind kind, const Document& document) {
  Output output(path);
  write_safetensors(output, document.tensors, metadata_of(kind, document));
  output.commit();
}

std::string format_document(Kind kind, const Document& document) {
  Output output;
  write_safetensors(output, document.tensors, metadata_of(kind, document));
  return output.take();
}

Document read_document(const std::string& path, Kind kind) { return read(Input(path), kind); }

Document parse_document(const std::string& name, std::string_view bytes, Kind kind) {
  return read(Input(name, bytes), kind);
}

}  // namespace wengert::io
