// Copying, transposing and adding blocks of matrices.

#include <algorithm>
#include <tuple>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/products/movers.cc"
#include <hwy/foreach_target.h>

#include "cpu/products/registers-inl.h"
#include "cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wengert::kernels::HWY_NAMESPACE::products {
namespace {

template <class T>
void copy(const Matrix<const T>& from, const Matrix<T>& to, Index rows, Index columns) {
  if (from.column_stride != 1 && columns > 1)
    return transpose<Edge<T>>(to.data, to.row_stride, from.data, from.column_stride, rows, columns);
  const Tag<T> d;
  const Index from_stride = from.row_stride, to_stride = to.row_stride;
  const Edge<T> rest(columns % width<T>);
  const T* source = from.data;
  T* target = to.data;
  for (Index row = 0; row < rows; ++row, source += from_stride, target += to_stride) {
    Index i = 0;
    for (; i + width<T> <= columns; i += width<T>) hn::StoreU(hn::LoadU(d, source + i), d, target + i);
    if (i < columns) rest.store(rest.load(source + i), target + i);
  }
}

template <class T>
void add(const T* from, T* to, Index count) {
  for (Index i = 0; i < count; i += width<T>) {
    const Edge<T> used(std::min<Index>(width<T>, count - i));
    used.store(hn::Add(used.load(to + i), used.load(from + i)), to + i);
  }
}

}  // namespace
}  // namespace wengert::kernels::HWY_NAMESPACE::products

namespace wengert::kernels::HWY_NAMESPACE {
std::tuple<Movers<float>, Movers<double>> both_movers() {
  return {{products::copy<float>, products::add<float>}, {products::copy<double>, products::add<double>}};
}
}  // namespace wengert::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wengert::kernels {

HWY_EXPORT(both_movers);

template <class T>
Movers<T> movers() {
  return std::get<Movers<T>>(HWY_DYNAMIC_DISPATCH(both_movers)());
}
template Movers<float> movers();
template Movers<double> movers();

}  // namespace wengert::kernels
#endif
