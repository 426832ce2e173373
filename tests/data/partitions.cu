// Each case folds the offsets of some threads' shares into a number. No element is read or written.
#include <cute/tensor.hpp>
#include <cute/atom/mma_atom.hpp>
#include <cute/atom/copy_atom.hpp>
using namespace cute;

template <class T> CUTE_HOST_DEVICE unsigned fold(half_t *start, T const &share) {
  unsigned sum = size<0>(share) + 100 * size<1>(share);
  for (int i = 0; i < size(share); ++i) sum = (sum * 31 + unsigned((half_t *)&share(i) - start)) % 1000003;
  return sum;
}
CUTE_HOST_DEVICE auto rows(half_t *start, int pitch) { return make_tensor(make_gmem_ptr(start), Shape<_64, _32>{}, make_stride(pitch, _1{})); }
CUTE_HOST_DEVICE auto swizzled(half_t *start) {
  auto atom = composition(Swizzle<2, 3, 3>{}, Layout<Shape<_8, _32>, Stride<_32, _1>>{});
  return make_tensor(make_smem_ptr(start), tile_to_shape(atom, Shape<_64, _32>{}));
}
using Warps = TiledMMA<MMA_Atom<SM80_16x8x16_F32F16F16F32_TN>, Layout<Shape<_2, _2, _1>>, Tile<_32, _32, _16>>;
using Narrow = TiledMMA<MMA_Atom<SM80_16x8x8_F16F16F16F16_TN>, Layout<Shape<_4, _1, _1>>>;
using Lanes = TiledMMA<MMA_Atom<UniversalFMA<half_t>>, Layout<Shape<_16, _8, _1>, Stride<_8, _1, _0>>>;
template <class Op> using Atom = Copy_Atom<Op, half_t>;
CUTE_HOST_DEVICE auto vectors() { return make_tiled_copy(Atom<UniversalCopy<uint128_t>>{}, Layout<Shape<_32, _4>, Stride<_4, _1>>{}, Layout<Shape<_1, _8>>{}); }

#define CASE(name, ...) CUTE_HOST_DEVICE unsigned name(half_t *p) { \
    unsigned sum = 0; \
    for (int t = 5; t < 128; t += 37) sum = sum * 7 + fold(p, __VA_ARGS__); \
    return sum; \
  }
CASE(tile, local_tile(rows(p, 40), Shape<_8, _4>{}, make_coord(t % 8, _)))
CASE(projected_tile, local_tile(rows(p, 40), Shape<_8, _2, _4>{}, make_coord(t % 8, 1, _), Step<_1, X, _1>{}))
CASE(partition, local_partition(rows(p, 40), Layout<Shape<_16, _8>, Stride<_8, _1>>{}, t))
CASE(projected_partition, local_partition(rows(p, 40), Layout<Shape<_16, _8>>{}, t, Step<X, _1>{}))
CASE(vector_copy, vectors().get_slice(t).partition_S(rows(p, 40)))
CASE(swizzled_copy, vectors().get_slice(t).partition_D(swizzled(p)))
CASE(square_copy, make_tiled_copy(Atom<DefaultCopy>{}, Layout<Shape<_16, _8>>{}, Layout<Shape<_2, _2>, Stride<_2, _1>>{}).get_slice(t).partition_S(rows(p, 40)))
CASE(warps_a, Warps{}.get_slice(t).partition_A(swizzled(p)))
CASE(warps_b, Warps{}.get_slice(t).partition_B(rows(p, 48)))
CASE(warps_c, Warps{}.get_slice(t).partition_C(rows(p, 48)))
CASE(narrow_a, Narrow{}.get_slice(t).partition_A(rows(p, 48)))
CASE(narrow_b, Narrow{}.get_slice(t).partition_B(rows(p, 48)))
CASE(lanes_a, Lanes{}.get_slice(t).partition_A(rows(p, 48)))
CASE(lanes_c, Lanes{}.get_slice(t).partition_C(rows(p, 48)))
CASE(ldmatrix_a, make_tiled_copy_A(Atom<SM75_U32x4_LDSM_N>{}, Warps{}).get_slice(t).partition_S(swizzled(p)))
CASE(ldmatrix_b, make_tiled_copy_B(Atom<SM75_U32x2_LDSM_N>{}, Warps{}).get_slice(t).partition_S(swizzled(p)))
CASE(transposed_b, make_tiled_copy_B(Atom<SM75_U16x8_LDSM_T>{}, Warps{}).get_slice(t).partition_S(rows(p, 48)))
CASE(stmatrix_c, make_tiled_copy_C(Atom<SM90_U32x4_STSM_N>{}, Warps{}).get_slice(t).partition_D(swizzled(p)))
CASE(retiled, make_tiled_copy_B(Atom<SM75_U32x4_LDSM_N>{}, Warps{}).get_slice(t).retile_D(make_tensor(p, Layout<Shape<Shape<_2, _2>, _4, _2>>{})))
CASE(warpgroup_c, make_tiled_mma(SM90_64x64x16_F16F16F16_SS<GMMA::Major::K, GMMA::Major::K>{}).get_slice(t).partition_C(make_tensor(p, Shape<_64, _64>{})))
CASE(warpgroup_a, make_tiled_mma(SM90_64x64x16_F16F16F16_RS<GMMA::Major::K, GMMA::Major::K>{}).get_slice(t).partition_A(rows(p, 48)))
CASE(widened, recast<uint32_t>(make_tensor(p + 2 * t, Layout<Shape<_4, _8>, Stride<_16, _1>>{})))
CASE(raked, make_tensor(p + t, raked_product(Layout<Shape<_2, _3>>{}, Layout<Shape<_4, _2>, Stride<_2, _1>>{})))
CASE(ordered, make_tensor(p + t, make_ordered_layout(Shape<_2, _3, _4>{}, Step<_2, _0, _1>{})))
CASE(regrouped, group_modes<0, 2>(flat_divide(rows(p, 40), Shape<_16, _8>{}))(_, t % 4, _))
