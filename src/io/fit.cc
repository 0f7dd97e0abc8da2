#include "io/fit.h"

#include <algorithm>

#include "io/reading.h"

namespace wengert::io {
namespace {

/// Floating-point numbers may round, but integers never wrap, and no number changes its kind.
bool converts(DType from, DType to) {
  if (is_integer(from) && is_integer(to)) return promote(from, to) == to;
  return from == to || (is_floating(from) && is_floating(to)) || (is_complex(from) && is_complex(to));
}

std::string renamed(std::string name, const std::vector<Rename>& renames) {
  for (const auto& [from, to] : renames) {
    if (from.empty()) {
      name.insert(0, to);
      continue;
    }
    for (auto place = name.find(from); place != std::string::npos; place = name.find(from, place + to.size()))
      name.replace(place, from.size(), to);
  }
  return name;
}

Shape transposed(Shape shape) {
  if (shape.size() >= 2) std::swap(shape[shape.size() - 2], shape[shape.size() - 1]);
  return shape;
}

Spec spec_of(const Source& source) {
  return {source.is_transposed ? transposed(source.entry->shape) : source.entry->shape,
          source.entry->encoding.dtype};
}

/// A name, with the one that it had in the file if that differs.
std::string describe(const std::string& name, const Source& source) {
  const std::string& stored = source.entry->name;
  return name == stored ? shown(name) : fmt::format("{} (renamed from {})", shown(name), shown(stored));
}

class Fitter {
 public:
  Fitter(const std::vector<Entry>& entries, const NamedTensors& model, const LoadOptions& options)
      : options_(options) {
    // A lone tensor has no name, and neither has that of an .npy file.
    const bool is_nameless =
        entries.size() == 1 && model.size() == 1 && (entries[0].name.empty() || model.contains(""));
    for (const Entry& entry : entries)
      offer(is_nameless ? model.begin()->first : renamed(entry.name, options.rename), entry);
    check_transposes();
  }

  void find_source(const std::string& name, const Tensor& tensor) {
    const auto offered = offers_.extract(name);
    // A tensor that holds nothing takes what the file has.
    const Spec wanted = tensor.defined()  ? Spec{tensor.shape(), tensor.dtype()}
                        : offered.empty() ? Spec{}
                                          : spec_of(offered.mapped());
    if (options_.skip.contains(name, wanted.shape)) return;
    if (offered.empty()) {
      fit_.report.missing.push_back(name);
      if (!options_.allow_missing) {
        add_fault(
            "\"{}\" is missing from the file; the model has {}.{}", name, wanted,
            name.ends_with("generator.key") ? " PyTorch saves no generator: list its layer in `skip`." : "");
      }
      return;
    }
    const Source& source = offered.mapped();
    const Spec stored = spec_of(source);
    const bool shape_fits = stored.shape == wanted.shape || options_.any_shape.contains(name, wanted.shape);
    if (!shape_fits || !converts(stored.dtype, wanted.dtype)) {
      const bool would_fit = !shape_fits && !source.is_transposed && transposed(stored.shape) == wanted.shape;
      add_fault("{} is {} in the file{}, but {} in the model.{}", describe(name, source), stored,
                source.is_transposed ? " once transposed" : "", wanted,
                would_fit ? " It fits if listed in `transpose`." : "");
    }
    fit_.sources.emplace(name, source);
  }

  Fit finish(const std::string& path) {
    for (const auto& [name, source] : offers_) {
      if (options_.skip.contains(name, source.entry->shape)) continue;
      fit_.report.extra.push_back(name);
      if (!options_.allow_extra)
        add_fault("{} is not in the model; the file has {}.", describe(name, source), spec_of(source));
    }
    if (!faults_.empty()) fail(ErrorKind::format, "{} does not fit the model.{}", path, faults_);
    return std::move(fit_);
  }

 private:
  template <class... Args>
  void add_fault(fmt::format_string<Args...> format, Args&&... args) {
    faults_ += "\n  " + fmt::format(format, std::forward<Args>(args)...);
  }

  void offer(const std::string& name, const Entry& entry) {
    // Selecting a whole layer takes in its bias, which has nothing to transpose.
    const Source source{&entry, entry.shape.size() >= 2 && options_.transpose.contains(name, entry.shape)};
    if (const auto [other, is_new] = offers_.emplace(name, source); !is_new)
      add_fault(R"("{}" and "{}" are both renamed to "{}".)", other->second.entry->name, entry.name, name);
  }

  /// A square matrix fits either way round, so a misspelt pattern would load wrong numbers in silence.
  void check_transposes() {
    std::vector<std::string> matrices;
    for (const auto& [name, source] : offers_) {
      if (source.is_transposed) matrices.push_back(name);
    }
    for (const std::string& pattern : options_.transpose.unmatched(matrices))
      add_fault("\"{}\" is to be transposed, but matches no matrix in the file.", pattern);
  }

  const LoadOptions& options_;
  std::map<std::string, Source> offers_;  // What the file has, and the model has not yet taken.
  Fit fit_;
  std::string faults_;
};

}  // namespace

Fit fit(const std::string& path, const std::vector<Entry>& entries, const NamedTensors& model,
        const LoadOptions& options) {
  Fitter fitter(entries, model, options);
  for (const auto& [name, tensor] : model) fitter.find_source(name, tensor);
  return fitter.finish(path);
}

}  // namespace wengert::io
