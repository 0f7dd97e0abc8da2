#include "base/site_scope.h"
#include "graphs/definitions.h"
#include "graphs/description.h"
#include "graphs/structure.h"
#include "io/reading.h"
#include "tensor/eager.h"
#include "wengert/nn/modes.h"

namespace wengert::graphs {
namespace {

[[noreturn]] void reject(std::string_view wanted) { fail(ErrorKind::format, "expected {}.", wanted); }

std::int64_t integer_in(const Json& json) {
  if (!json.is_number_integer() ||
      (json.is_number_unsigned() && !std::in_range<std::int64_t>(json.get<std::uint64_t>())))
    reject("an integer of 64 bits");
  return json.get<std::int64_t>();
}

int count_in(const Json& json) {
  const std::int64_t count = integer_in(json);
  if (count < 0 || count > 1 << 30) reject("a count or a position");
  return static_cast<int>(count);
}

const Json::array_t& list_in(const Json& json, std::optional<std::size_t> size = {}) {
  if (!json.is_array() || json.size() != size.value_or(json.size())) reject(size ? "a pair" : "a list");
  return json.get_ref<const Json::array_t&>();
}

Refs refs_in(const Json& json) {
  Refs refs;
  for (const Json& ref : list_in(json))
    refs.push_back(ref.is_array() ? Ref{count_in(list_in(ref, 2)[0]), count_in(ref[1])} : Ref{count_in(ref)});
  return refs;
}

/// An object, each of whose keys must be asked for.
class Object {
 public:
  explicit Object(Json json) : json_(std::move(json)) {
    if (!json_.is_object()) reject("an object of JSON");
  }

  std::optional<Json> optional(const std::string& key) {
    const auto found = json_.find(key);
    if (found == json_.end()) return std::nullopt;
    std::optional<Json> value(std::in_place, std::move(*found));
    json_.erase(found);
    return value;
  }

  Json take(const std::string& key) {
    std::optional<Json> value = optional(key);
    if (!value) reject(fmt::format("the key \"{}\"", key));
    return std::move(*value);
  }

  Json list(const std::string& key) { return json_.contains(key) ? take(key) : Json::array(); }
  std::string text(const std::string& key) { return take(key).get<std::string>(); }
  bool flag(const std::string& key) { return json_.contains(key) && take(key).get<bool>(); }
  bool has(const std::string& key) const { return json_.contains(key); }

  template <class Enum, std::size_t count>
  Enum word(const std::string& key, const Enum (&choices)[count]) {
    const std::string word = text(key);
    for (const Enum choice : choices) {
      if (word == word_for(choice)) return choice;
    }
    reject(fmt::format("another \"{}\"", key));
  }

  void finish() const {
    if (!json_.empty()) reject(fmt::format("no key \"{}\"", json_.begin().key()));
  }

 private:
  Json json_;
};

Attribute attribute_in(const Json& json, int depth = 0) {
  check_depth(depth);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number()) return integer_in(json);
  if (json.is_string()) return json.get<std::string>();
  if (json.is_object()) {
    constexpr double infinity = std::numeric_limits<double>::infinity(),
                     nan = std::numeric_limits<double>::quiet_NaN();
    for (const double real : {infinity, -infinity, nan, -nan}) {
      if (json == json_of(Attribute(real))) return real;
    }
  }
  Attribute::List list;
  for (const Json& each : list_in(json)) list.push_back(attribute_in(each, depth + 1));
  return list;
}

// `x`, which is on the host, as the plain number that it holds.
Tensor as_plain_number(const Tensor& x) {
  if (x.rank() != 0 || x.dtype() == u8 || x.dtype() == i32 || x.dtype() == f16 || x.dtype() == bf16)
    reject("a plain number");
  return Access::with_weakness(x, true);
}

class Reader {
 public:
  Reader(const io::Document& document, Caller caller) : document_(document), caller_(caller) {}

  Graph read() {
    const auto found = document_.metadata.find(description_key);
    if (found == document_.metadata.end()) fail(ErrorKind::format, "it describes no nodes.");
    check_lines(rest_ = found->second);
    Object heading = next_line();
    const Json axes = heading.take("axes");
    for (const Json& axis : list_in(axes)) read_axis(axis);
    while (!rest_.empty()) read_node();
    line = 1;
    structure_.check(structure_.outputs = refs_in(heading.take("outputs")));
    for (const Mode mode : both_modes)
      structure_.check(structure_.effects[mode] =
                           refs_in(heading.take(fmt::format("{}_effects", word_for(mode)))));
    structure_.is_evaluation_only = heading.flag("evaluation_only");
    const Mode mode = heading.word("mode", both_modes);
    heading.finish();
    return GraphAccess::make(std::move(structure_), tensors_, mode);
  }

  int line = 0;

 private:
  Object next_line() {
    const std::size_t end = rest_.find('\n');
    ++line;
    if (end == std::string_view::npos) reject("one more whole line");
    Json json = Json::parse(rest_.substr(0, end), nullptr, false);
    rest_.remove_prefix(end + 1);
    return Object(std::move(json));
  }

  void read_axis(const Json& json) {
    if (json.size() != 3) reject("an axis with a name and two ranges");
    VariableAxis axis{json.at("name").get<std::string>()};
    for (const Mode mode : both_modes) {
      const Json::array_t& range = list_in(json.at(word_for(mode)), 2);
      axis.ranges[mode] = {integer_in(range[0]), integer_in(range[1])};
    }
    if (structure_.axis_named(axis.name) >= 0) reject("each axis once");
    structure_.declare(axis);
  }

  void read_node() {
    Object object = next_line();
    const std::string name = object.text("name");
    constexpr NodeKind kinds[] = {NodeKind::input, NodeKind::parameter, NodeKind::state, NodeKind::constant};
    Node node{.name = name, .kind = object.has("kind") ? object.word("kind", kinds) : NodeKind::operation};
    if (node.has_tensor()) {
      node = holder_of(name, node.kind, tensors_.emplace_back(read_tensor(object, node)));
    } else if (node.kind == NodeKind::input) {
      read_attributes(object, node);
    } else {
      node.is_traced = object.flag("traced");
      read_operation(object, node, 0);
    }
    if (object.has("only")) node.only = object.word("only", both_modes);
    object.finish();
    structure_.append(std::move(node));
  }

  Tensor read_tensor(Object& object, const Node& node) const {
    const auto found = document_.tensors.find(tensor_name(node));
    if (found == document_.tensors.end()) reject(fmt::format("a tensor \"{}\"", tensor_name(node)));
    Tensor tensor = found->second;
    if (const std::optional<Json> axes = object.optional("order")) {
      AxisOrder order;
      for (const Json& axis : list_in(*axes)) order.push_back(integer_in(axis));
      if (!std::ranges::is_permutation(order, row_major_order(tensor.rank()))) reject("each axis once");
      tensor = make_dense(tensor, tensor.dtype(), order);
    }
    if (node.kind == NodeKind::constant && object.flag("weak")) tensor = as_plain_number(tensor);
    if (object.flag("frozen")) nn::freeze(tensor);
    return tensor;
  }

  static void read_attributes(Object& object, Node& node) {
    const std::optional<Json> attributes = object.optional("attributes");
    if (!attributes) return;
    for (const auto& [key, value] : attributes->get_ref<const Json::object_t&>())
      node.attributes.emplace(key, attribute_in(value));
  }

  void read_operation(Object& object, Node& node, int depth) {
    check_depth(depth);
    node.operation = object.text("operation");
    node.definition =
        object.flag("registered") ? find_registered(node.operation) : library_definition(node.operation);
    if (!node.definition) {
      fail(ErrorKind::value,
           "the operation \"{}\" is not registered.\n  Pass it to wg::register_operation before loading.",
           node.operation);
    }
    node.site = {node.definition->label, caller_};
    node.operands = refs_in(object.list("operands"));
    read_attributes(object, node);
    Json bodies = object.list("bodies");
    for (std::size_t index = 0; index < list_in(bodies).size(); ++index) {
      Object heading(std::move(bodies[index]));
      Body body{count_in(heading.take("inputs")), {}, refs_in(heading.take("outputs"))};
      check_results(body);
      for (int count = count_in(heading.take("nodes")); count > 0; --count) {
        Object inner = next_line();
        read_operation(inner, body.nodes.emplace_back(), depth + 1);
        inner.finish();
      }
      heading.finish();
      node.bodies.push_back(std::make_shared<const Body>(std::move(body)));
    }
  }

  const io::Document& document_;
  Caller caller_;
  std::string_view rest_;
  Structure structure_;
  Tensors tensors_;
};

}  // namespace

Graph from_document(const std::string& path, const io::Document& document) {
  Reader reader(document, CallScope::current().caller);
  std::string cause;
  try {
    const SiteScope none;  // The message below names the caller.
    return reader.read();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::memory) throw;
    cause = error.what();
  } catch (const Json::exception& error) {
    cause = error.what();
  }
  io::reject(ErrorKind::format, path, "{}{}",
             reader.line > 0 ? fmt::format("line {} of its graph: ", reader.line) : "", cause);
}

Graph Graph::load(const std::string& path, Caller caller) {
  const CallScope scope("load", caller);
  return from_document(path, io::read_document(path, document_kind));
}

}  // namespace wengert::graphs
