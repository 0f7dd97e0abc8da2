#pragma once

// What saving and loading share. The description has a line of JSON for the graph and one for each node, so
// that reading it takes little memory beside the graph's own, and its size is known before any is parsed.

#include <nlohmann/json.hpp>

#include "graphs/format.h"
#include "graphs/node.h"

namespace wengert::graphs {

using Json = nlohmann::json;

// Each throws Error past a limit of the format.
void check_lines(std::string_view description);
void check_depth(int depth);
void check_results(const Body& body);

/// The name of the node's tensor in a file.
std::string tensor_name(const Node& node);

Json json_of(const Attribute& attribute, int depth = 0);
Json json_of(const Attributes& attributes);

}  // namespace wengert::graphs
