#include "graphs/definitions.h"

#include <mutex>

#include "base/site_scope.h"
#include "transform/state.h"

namespace wengert::graphs {
namespace {

struct Registry {
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void add(std::string_view name, std::shared_ptr<const Definition> definition) {
    const std::lock_guard lock(mutex);
    definitions[std::string(name)] = std::move(definition);
  }

  std::mutex mutex;
  Definitions definitions;
};

}  // namespace

void define(Definitions& definitions, const char* name, std::function<Tensors(Call&)> apply) {
  definitions.try_emplace(name, std::make_shared<const Definition>(Definition{std::move(apply), name}));
}

std::shared_ptr<const Definition> library_definition(std::string_view name) {
  static const Definitions* const library = [] {
    auto* definitions = new Definitions;
    define_functions(*definitions);
    define_structural(*definitions);
    define_primitives(*definitions);
    return definitions;
  }();
  const auto found = library->find(name);
  if (found == library->end()) {
    fail(ErrorKind::value,
         "there is no operation \"{}\".\n"
         "  docs/graphs.md lists the library's, and wg::register_operation adds your own.",
         name);
  }
  return found->second;
}

std::shared_ptr<const Definition> find_registered(std::string_view name) {
  Registry& registry = Registry::instance();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.definitions.find(name);
  return found == registry.definitions.end() ? nullptr : found->second;
}

std::shared_ptr<const Definition> definition_of(const Operation& operation) {
  const auto apply = [operation](Call& call) { return operation(call.operands()); };
  return std::make_shared<const Definition>(
      Definition{.apply = apply, .is_registered = true, .operation = operation});
}

std::uint64_t identity_of(const Operation& operation) { return plain_part(operation).words().front(); }

void register_operation(const Operation& operation) {
  Registry::instance().add(operation.name(), definition_of(operation));
}

void register_operation(const std::string& name, OperationFunction function, Caller caller) {
  const CallScope scope("register_operation", caller);
  if (name.empty() || !function) fail(ErrorKind::value, "an operation needs a name and a function.");
  const auto apply = [function = std::move(function)](Call& call) {
    const SiteScope users;
    return function(call.operands(), call.attributes());
  };
  Registry::instance().add(
      name, std::make_shared<const Definition>(Definition{.apply = apply, .is_registered = true}));
}

std::vector<Spec> specs_of(std::span<const Tensor> tensors) {
  std::vector<Spec> specs;
  specs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) specs.push_back(tensor.spec());
  return specs;
}

}  // namespace wengert::graphs
