#include "cpu/linalg/rotations.h"

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linalg/rotations.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE {
namespace {

/// The row that one rotation hands to the next stays in registers.
template <int Vectors>
HWY_INLINE void rotate_strip(double* row, std::int64_t stride, std::span<const Rotation> rotations) {
  const Tag<double> d;
  Vector<double> upper[Vectors];
  WG_UNROLLED for (int v = 0; v < Vectors; ++v) upper[v] = hn::LoadU(d, row + v * width<double>);
  for (const Rotation& rotation : rotations) {
    const Vector<double> cosine = hn::Set(d, rotation.cosine), sine = hn::Set(d, rotation.sine);
    WG_UNROLLED for (int v = 0; v < Vectors; ++v) {
      const Vector<double> lower = hn::LoadU(d, row + stride + v * width<double>);
      hn::StoreU(hn::MulAdd(cosine, upper[v], hn::Mul(sine, lower)), d, row + v * width<double>);
      upper[v] = hn::NegMulAdd(sine, upper[v], hn::Mul(cosine, lower));
    }
    row += stride;
  }
  WG_UNROLLED for (int v = 0; v < Vectors; ++v) hn::StoreU(upper[v], d, row + v * width<double>);
}

}  // namespace

void rotate_strips(double* rows, std::int64_t stride, std::span<const Rotation> rotations) {
  constexpr int widest = 4;  // Enough chains to hide the latency of a multiply-add.
  std::int64_t column = 0;
  for (; column + widest * width<double> <= stride; column += widest * width<double>)
    rotate_strip<widest>(rows + column, stride, rotations);
  for (; column < stride; column += width<double>) rotate_strip<1>(rows + column, stride, rotations);
}

}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(rotate_strips);

void rotate_rows(double* rows, std::int64_t stride, std::span<const Rotation> rotations) {
  HWY_DYNAMIC_DISPATCH(rotate_strips)(rows, stride, rotations);
}

}  // namespace wengert::kernels
#endif
