// What the products' tiles may count on. Included once for each instruction set.
#if defined(WG_CPU_PRODUCTS_REGISTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WG_CPU_PRODUCTS_REGISTERS_INL_H
#undef WG_CPU_PRODUCTS_REGISTERS_INL_H
#else
#define WG_CPU_PRODUCTS_REGISTERS_INL_H
#endif

#include "cpu/lanes-inl.h"
#include "cpu/products/routines.h"

namespace wengert::kernels::HWY_NAMESPACE::products {

inline constexpr int vector_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
/// Whether the products move part of a vector under a mask. They do without AVX2's.
inline constexpr bool has_masks = !HWY_MEM_OPS_MIGHT_FAULT;

/// The lanes in use at the edge of a matrix.
template <class T>
using Edge = FirstLanes<T, Tag<T>, has_masks>;

}  // namespace wengert::kernels::HWY_NAMESPACE::products

#endif
