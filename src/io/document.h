#pragma once

// Something other than a plain tree, kept as a safetensors file: it gets the same checksums, limits and
// atomic save, and other tools can read its tensors.

#include <map>
#include <string>

#include "io/json.h"
#include "wengert/nn/parameters.h"

namespace wengert::io {

using Metadata = std::map<std::string, std::string>;

/// What a document holds, such as {"graph", 1}. The version is that of its own layout, counted from 1.
struct Kind {
  std::string_view name;
  int version;
  LineLimit lines = {};  ///< On an entry of its metadata. Reading checks it first.
};

struct Document {
  NamedTensors tensors;  ///< Read onto the CPU.
  Metadata metadata;     ///< UTF-8. The key "format", and those that start with "wengert.", are reserved.
  int version = 0;       ///< Set by reading: that of the file, which may be older than the reader's.
};

/// Atomic and durable.
void write_document(const std::string& path, Kind kind, const Document& document);
/// The bytes that `write_document` writes.
std::string format_document(Kind kind, const Document& document);

/// Throws Error if the file is damaged, of another kind, or of a version later than `kind.version`.
Document read_document(const std::string& path, Kind kind);
/// The same for a file's `bytes`, which messages call `name`.
Document parse_document(const std::string& name, std::string_view bytes, Kind kind);

}  // namespace wengert::io
