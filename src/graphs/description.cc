#include "graphs/description.h"

#include <cmath>

#include "base/fail.h"

namespace wengert::graphs {
namespace {

constexpr std::size_t most_nodes = 500'000, longest_line = 1 << 20;
// Of a body. Each takes 2 bytes in a file, and 200 once it is read.
constexpr std::size_t most_body_results = 10'000;
// Of bodies, and of lists in an attribute.
constexpr int deepest_nesting = 32;

}  // namespace

std::string objection_to_line(std::size_t number, std::size_t length) {
  if (length > longest_line) return fmt::format("a node takes more than {} bytes to describe.", longest_line);
  return number > most_nodes ? fmt::format("the graph has more than {} nodes.", most_nodes) : "";
}

void check_lines(std::string_view description) {
  for (std::size_t number = 0; !description.empty(); ++number) {
    const std::size_t length = std::min(description.find('\n'), description.size() - 1);
    if (const std::string objection = objection_to_line(number, length); !objection.empty())
      fail(ErrorKind::value, "{}", objection);
    description.remove_prefix(length + 1);
  }
}

void check_depth(int depth) {
  if (depth > deepest_nesting)
    fail(ErrorKind::value, "bodies or lists are nested more than {} deep.", deepest_nesting);
}

void check_results(const Body& body) {
  if (body.outputs.size() > most_body_results)
    fail(ErrorKind::value, "a body has more than {} results.", most_body_results);
}

std::string tensor_name(const Node& node) { return std::string(Graph::tensor_prefix) + node.name; }

Json json_of(const Attribute& attribute, int depth) {
  check_depth(depth);
  const auto convert = [&]<class T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, Attribute::List>) {
      Json list = Json::array();
      for (const Attribute& each : value) list.push_back(json_of(each, depth + 1));
      return list;
    } else if constexpr (std::is_same_v<T, double>) {
      return std::isfinite(value) ? Json(value) : Json::object({{"real", fmt::format("{}", value)}});
    } else {
      return value;
    }
  };
  return std::visit(convert, attribute.value);
}

Json json_of(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [key, attribute] : attributes) object[key] = json_of(attribute);
  return object;
}

std::string to_json(const Attributes& attributes) {
  return json_of(attributes).dump(-1, ' ', true, Json::error_handler_t::replace);
}

bool is_utf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return true;
  const auto dumped = [&](Json::error_handler_t handler) { return Json(text).dump(-1, ' ', false, handler); };
  return dumped(Json::error_handler_t::replace) == dumped(Json::error_handler_t::ignore);
}

}  // namespace wengert::graphs
