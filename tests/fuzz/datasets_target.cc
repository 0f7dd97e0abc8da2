// The readers of IDX, CIFAR-10 and text. An input's first byte chooses among them.

#include <zlib.h>

#include <stdexcept>

#include "fuzz/target.h"
#include "io/reading.h"
#include "wengert/data/cifar.h"
#include "wengert/data/idx.h"
#include "wengert/data/text.h"

namespace wengert::fuzz {
namespace {

enum Reader : char { idx, cifar, text, reader_count };

std::string gzipped(std::string_view bytes) {
  const std::string& path = scratch_file("");
  gzFile file = gzopen(path.c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return io::read_file(path);
}

// The library writes none of these formats.
std::vector<std::string> dataset_seeds() {
  std::vector<std::string> inputs{std::string{cifar, 9} + std::string(3 * 32 * 32, 'p'),
                                  std::string{text} + "\xEF\xBB\xBFone\r\ntwo\rné 日\n"};
  for (const auto& [code, width] : {std::pair<char, int>{8, 1}, {9, 1}, {11, 2}, {12, 4}, {13, 4}, {14, 8}}) {
    const std::string file =
        std::string{0, 0, code, 2, 0, 0, 0, 2, 0, 0, 0, 3} + std::string(6 * width, '\x81');
    inputs.push_back(std::string{idx} + file);
    inputs.push_back(std::string{idx} + gzipped(file));
  }
  return inputs;
}

void read_datasets(std::string_view input) {
  if (input.empty()) return;
  const std::string& path = scratch_file(input.substr(1));
  switch (static_cast<unsigned char>(input[0]) % reader_count) {
    case idx: data::read_idx(path); return;
    case cifar: data::read_cifar10_batch(path); return;
    default: {
      const std::string characters = data::read_text(path);
      const data::Vocabulary vocabulary(characters);
      if (vocabulary.decode(vocabulary.encode(characters)) != characters)
        throw std::logic_error("tokens changed a text");
    }
  }
}

const Target datasets_target{"datasets", dataset_seeds, read_datasets};

}  // namespace
}  // namespace wengert::fuzz
