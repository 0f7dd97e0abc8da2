#pragma once

// A Graph as a document. docs/formats.md specifies it.

#include "io/document.h"
#include "wengert/graphs/graph.h"

namespace wengert::graphs {

/// The entry of the metadata that describes the nodes.
inline constexpr const char* description_key = "graph";
/// The limit that a line of it passes, if any.
std::string objection_to_line(std::size_t number, std::size_t length);

inline constexpr io::Kind document_kind{"graph", 1, {description_key, objection_to_line}};

io::Document to_document(const Graph& graph);
/// Throws an Error that names `path` if such a graph could not be built.
Graph from_document(const std::string& path, const io::Document& document);

/// In ASCII.
std::string to_json(const Attributes& attributes);
bool is_utf8(const std::string& text);

}  // namespace wengert::graphs
