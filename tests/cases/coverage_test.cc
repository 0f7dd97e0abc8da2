// An operation without a row fails here.

#include <filesystem>
#include <fstream>
#include <set>

#include "cases/table/case.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace wengert::testing {
namespace {

using Names = std::set<std::string>;

Names without_a_row(Names functions) {
  for (const Case& row : all_cases()) functions.erase(row.name.substr(0, row.name.find('/')));
  return functions;
}

// The name in a line such as "Tensor sum(const Tensor& x, ...", or "inline constexpr detail::Elu elu{};".
std::string declared_in(const std::string& line) {
  const bool is_function = !line.empty() && std::isalpha(line[0]) != 0 && !line.starts_with("requires") &&
                           !line.starts_with("template") && line.find("operator") == std::string::npos;
  const std::size_t end = line.find(line.starts_with("inline constexpr detail::") ? '{' : '(');
  if (!is_function || end == std::string::npos || line.find('=') < end) return "";
  const std::size_t space = line.rfind(' ', end);
  return space == std::string::npos ? "" : line.substr(space + 1, end - space - 1);
}

Names declared_in_header(const std::filesystem::path& path) {
  Names names;
  std::ifstream header(path);
  bool is_public = true;
  for (std::string line; std::getline(header, line);) {
    for (const char* inner : {"namespace detail", "namespace wengert::detail", "namespace tree"}) {
      if (line.find(inner) != std::string::npos) is_public = line.starts_with("}");
    }
    if (is_public && !declared_in(line).empty()) names.insert(declared_in(line));
  }
  return names;
}

TEST(Coverage, OfThePointwiseFunctions) {
#define WG_ROW(Row, name) #name,
  EXPECT_EQ(without_a_row({WG_FUNCTIONS(WG_ROW)}), Names());
#undef WG_ROW
}

TEST(Coverage, OfTheHeaders) {
  const std::filesystem::path headers = WENGERT_HEADERS;
  Names declared = declared_in_header(headers / "scalar/rectifiers.h");
  for (const auto& entry : std::filesystem::directory_iterator(headers / "tensor"))
    declared.merge(declared_in_header(entry.path()));
  EXPECT_THAT(declared, ::testing::IsSupersetOf({"elu", "split", "svd", "zeros_like"}));
  // These compute nothing: they describe a slice, bring data in, or free memory. Other folders have their
  // tests.
  EXPECT_EQ(without_a_row(declared),
            (Names{"from_bytes", "release_memory", "slice", "tensor", "to", "view"}));
}

template <class... Primitives>
Names names_of(const std::variant<Primitives...>& /*op*/) {
  return {std::string(Primitives::name)...};
}

TEST(Coverage, OfThePrimitives) {
  Names unreached = names_of(Op());
  Generator generator;
  for (const Case& row : all_cases()) {
    Subject subject = row.subject(row.types.has(f32) ? f32 : row.types.first, cpu);
    if (is_differentiable(subject, generator)) subject = reverse(subject);
    Tensors arguments = subject.draw(generator);
    const auto trace = std::make_shared<Trace>("coverage");
    const TracingScope scope(*trace);
    for (Tensor& x : arguments) x = trace->input(x.spec(), false);
    subject.compute(arguments);
    for (const OpGraph::Node& node : trace->graph.nodes())
      std::visit([&](const auto& primitive) { unreached.erase(std::string(primitive.name)); }, node.op);
  }
  // Rows run on any one device. A callback runs only on the host, a collective needs other ranks, and a
  // transfer two devices, so tests/control, tests/distributed and tests/cuda have their tests.
  EXPECT_EQ(unreached, (Names{"callback", "collective", "transfer"}));
}

}  // namespace
}  // namespace wengert::testing
