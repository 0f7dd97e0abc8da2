#include "wengert/io/checkpointer.h"

#include <filesystem>

#include "io/loading.h"
#include "io/reading.h"
#include "wengert/distributed/training.h"
#include "wengert/io/atomic_file.h"
#include "wengert/tensor/create.h"

namespace wengert {
namespace {

namespace fs = std::filesystem;

// No field of a struct can have these names.
constexpr auto steps_name = "checkpointer/steps", settings_name = "checkpointer/settings";
// Before a tensor's name, it says that the tensor was weak.
constexpr auto weak_prefix = "checkpointer/weak/";

Tensor read_note(const io::TensorFile& file, const std::string& name, DType dtype, int rank) {
  const io::Entry* entry = file.find(name);
  if (entry == nullptr || entry->encoding.dtype != dtype || entry->shape.size() != rank)
    io::reject(ErrorKind::format, file.path(), "it holds tensors, but is not the checkpoint of a run.");
  return file.read(*entry);
}

std::string saved_settings(const io::TensorFile& file) {
  const auto bytes = read_note(file, settings_name, u8, 1).to_vector<std::uint8_t>();
  return {bytes.begin(), bytes.end()};
}

/// Gives the tensors of `run` the types that they were saved with: a `Tensor best = 0` is soon no integer.
void take_saved_types(const io::TensorFile& file, NamedTensors& run) {
  // A plain number has no device of its own, so what it has grown into joins the rest of the run.
  Device device = cpu;
  for (const auto& [name, tensor] : run) {
    if (tensor.defined() && tensor.device() != cpu) device = tensor.device();
  }
  for (auto& [name, tensor] : run) {
    const io::Entry* entry = file.find(name);
    if (entry == nullptr || !tensor.defined()) continue;
    const bool was_weak = file.find(weak_prefix + name) != nullptr;
    if (tensor.is_weak() && !was_weak) tensor = tensor.to(device);
    tensor = was_weak ? io::weakened(zeros({}, entry->encoding.dtype)) : cast(tensor, entry->encoding.dtype);
  }
}

}  // namespace

Checkpointer::Checkpointer(CheckpointOptions options, Caller caller) : options_(std::move(options)) {
  CallScope scope("Checkpointer", caller);
  if (options_.every < 1)
    fail(ErrorKind::value, "a checkpoint every {} steps: it must be at least 1.", options_.every);
  io::check_safetensors_name(options_.path, "a checkpoint");
  if (distributed::rank() != 0) return;
  if (const fs::path folder = fs::path(options_.path).parent_path(); !folder.empty()) make_folder(folder);
  const AtomicFile trial(options_.path);
}

// Rank 0 alone reads, so the ranks need no file system in common.
bool Checkpointer::restore_tensors(detail::WalkTensors walk) {
  if (!options_.resume) return false;
  const bool has_read = distributed::rank() == 0 && read(walk);
  if (distributed::size() == 1) return has_read;
  if (!distributed::broadcast(Tensor(has_read)).item<bool>()) return false;
  std::vector<Tensor> run{steps_};
  walk([&](const std::string& /*name*/, Tensor& tensor) { run.push_back(tensor); });
  run = distributed::detail::of_first_rank(std::move(run));
  auto next = run.begin();
  steps_ = next++->item<std::int64_t>();
  walk([&](const std::string& /*name*/, Tensor& tensor) { tensor = *next++; });
  return true;
}

bool Checkpointer::read(detail::WalkTensors walk) {
  std::error_code unreadable;  // Reading will say why.
  if (fs::status(options_.path, unreadable).type() == fs::file_type::not_found) return false;
  // It is opened once, so a save by another process cannot mix two checkpoints.
  const io::Input input(options_.path);
  const auto file = io::open_tensors(input);
  if (const std::string saved = saved_settings(*file); saved != options_.settings) {
    fail(ErrorKind::value, "cannot resume from {}: it was saved with \"{}\", but this run has \"{}\".",
         options_.path, saved, options_.settings);
  }
  const auto steps = read_note(*file, steps_name, i64, 0).item<std::int64_t>();
  NamedTensors run = io::tensors_of(walk);
  take_saved_types(*file, run);
  const auto is_note = [](const std::string& name, const Shape& /*shape*/) {
    return name == steps_name || name == settings_name || name.starts_with(weak_prefix);
  };
  io::load_into(*file, std::move(run), walk, {.skip = is_note, .any_shape = options_.any_shape});
  steps_ = steps;
  return true;
}

void Checkpointer::save_named(NamedTensors run) const {
  if (distributed::rank() != 0) return;
  NamedTensors notes;
  for (const auto& [name, value] : run) {
    if (value.is_weak()) notes[weak_prefix + name] = true;
  }
  run.merge(notes);
  run[steps_name] = steps_;
  run[settings_name] = tensor(std::vector<std::uint8_t>(options_.settings.begin(), options_.settings.end()));
  detail::save(options_.path, run);
}

}  // namespace wengert
