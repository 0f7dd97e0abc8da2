#pragma once

// The primitive that reaches other processes.

#include <span>
#include <vector>

#include "base/transport.h"
#include "graph/primitive.h"

namespace wengert {
namespace prim {

/// (x) -> the sum of all ranks' x, the `root`'s x, or all of them along a new first axis. Sums take i64, f32,
/// f64, c64 and c128.
///
/// Every rank must run it, so it is never dropped or shared, and keeps its order among others of its kind.
struct Collective {
  /// The compiler may split one in two: (x) -> a result on its way, and (x, that) -> the result.
  enum class Stage : std::uint8_t { whole, start, finish };

  Pattern pattern;
  int ranks, root = 0;
  std::uint32_t contents = 0;  ///< As in Message.
  Stage stage = Stage::whole;
  WG_PRIMITIVE("collective", pattern, ranks, root, contents, stage)

  Message message(const Spec& x) const {
    return {pattern, x.dtype, x.device, root, element_count(x.shape), contents};
  }
};

std::string_view name(Collective::Stage stage);

}  // namespace prim

std::vector<Spec> results(const prim::Collective& collective, std::span<const Spec> operands);

}  // namespace wengert
