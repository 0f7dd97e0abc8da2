#pragma once

#include "io/safetensors_header.h"

namespace wengert::io {

class SafetensorsFile final : public TensorFile {
 public:
  /// `lines` bounds an entry of the metadata.
  explicit SafetensorsFile(const Input& input, const LineLimit& lines = {});

  const Metadata& metadata() const { return metadata_; }
  Tensor read(const Entry& entry) const override;

 private:
  std::int64_t data_start_ = 0;
  Metadata metadata_;
  std::string checksums_;
};

void write_safetensors(Output& output, const NamedTensors& tensors, const Metadata& metadata = {});

}  // namespace wengert::io
