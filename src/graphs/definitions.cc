#include "graphs/definitions.h"

#include "base/process_lock.h"
#include "base/site_scope.h"
#include "transform/state.h"

namespace wengert::graphs {
namespace {

// Used under the ProcessLock.
Definitions& registered_definitions() {
  return made_once([] { return Definitions(); });
}

void add_registered(std::string_view name, std::shared_ptr<const Definition> definition) {
  const ProcessLock lock;  // Ends before the definition that is replaced.
  registered_definitions()[std::string(name)].swap(definition);
}

}  // namespace

void define(Definitions& definitions, const char* name, std::function<Tensors(Call&)> apply) {
  definitions.try_emplace(name, std::make_shared<const Definition>(Definition{std::move(apply), name}));
}

std::shared_ptr<const Definition> library_definition(std::string_view name) {
  const Definitions& library = made_once([] {
    Definitions definitions;
    define_functions(definitions);
    define_structural(definitions);
    define_primitives(definitions);
    return definitions;
  });
  const auto found = library.find(name);
  if (found == library.end()) {
    fail(ErrorKind::value,
         "there is no operation \"{}\".\n"
         "  docs/graphs.md lists the library's, and wg::register_operation adds your own.",
         name);
  }
  return found->second;
}

std::shared_ptr<const Definition> find_registered(std::string_view name) {
  const ProcessLock lock;
  const auto found = registered_definitions().find(name);
  return found == registered_definitions().end() ? nullptr : found->second;
}

std::shared_ptr<const Definition> definition_of(const Operation& operation) {
  const auto apply = [operation](Call& call) { return operation(call.operands()); };
  return std::make_shared<const Definition>(
      Definition{.apply = apply, .is_registered = true, .operation = operation});
}

std::uint64_t identity_of(const Operation& operation) { return plain_part(operation).words().front(); }

void register_operation(const Operation& operation) {
  add_registered(operation.name(), definition_of(operation));
}

void register_operation(const std::string& name, OperationFunction function, Caller caller) {
  const CallScope scope("register_operation", caller);
  if (name.empty() || !function) fail(ErrorKind::value, "an operation needs a name and a function.");
  const auto apply = [function = std::move(function)](Call& call) {
    const SiteScope users;
    return function(call.operands(), call.attributes());
  };
  add_registered(name, std::make_shared<const Definition>(Definition{.apply = apply, .is_registered = true}));
}

std::vector<Spec> specs_of(std::span<const Tensor> tensors) {
  std::vector<Spec> specs;
  specs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) specs.push_back(tensor.spec());
  return specs;
}

}  // namespace wengert::graphs
