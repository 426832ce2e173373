// A CUTLASS-style iterator in a project whose CUTLASS checkout is absent.
#pragma once
#include "cutlass/array.h"
#include "cutlass/layout/pitch_linear.h"
#include "cutlass/tensor_ref.h"

namespace demo {
using namespace cutlass;

template <typename Shape, typename Element, typename ThreadMap>
class StripIterator {
 public:
  using Layout = layout::PitchLinear;
  using TensorCoord = typename Layout::TensorCoord;
  using AccessType = AlignedArray<Element, ThreadMap::kElementsPerAccess>;
  using Fragment = Array<Element, ThreadMap::kElementsPerAccess>;

  CUTLASS_DEVICE
  StripIterator(TensorRef<Element, Layout> const &ref, int thread) : pitch_(ref.stride(0)) {
    cursor_ = reinterpret_cast<char *>(ref.data()) + to_bytes(ref.offset(ThreadMap::initial_offset(thread)));
  }

  /// Moves the iterator by `count` elements.
  CUTLASS_DEVICE
  void add_pointer_offset(int64_t count) {
    cursor_ += count;  // addrlint: ignore[offset-unit] known
  }

  CUTLASS_DEVICE
  void add_tile_offset(TensorCoord const &tile) {
    cursor_ += to_bytes(tile.contiguous() * Shape::kContiguous + tile.strided() * Shape::kStrided * pitch_);
  }

  CUTLASS_DEVICE
  void load(Fragment &frag) { load(frag, {0, 0}); }

  CUTLASS_DEVICE
  // addrlint: ignore[load-store-mismatch] the whole method
  void load(Fragment &frag, TensorCoord const &tile) {
    int64_t along = tile.contiguous() * Shape::kContiguous / ThreadMap::kElementsPerAccess;
    int64_t down = tile.strided() * Shape::kStrided * pitch_;
    *reinterpret_cast<AccessType *>(&frag) = *reinterpret_cast<AccessType *>(cursor_ + to_bytes(along + down));
  }

  CUTLASS_DEVICE
  void store(Fragment const &frag) { store(frag, {0, 0}); }

  CUTLASS_DEVICE
  void store(Fragment const &frag, TensorCoord const &tile) {
    char *row = cursor_ + to_bytes(pitch_ * (Shape::kStrided * tile.strided()));
    row += to_bytes(Shape::kContiguous * tile.contiguous());
    *reinterpret_cast<AccessType *>(row) = *reinterpret_cast<AccessType const *>(&frag);
  }

 private:
  CUTLASS_DEVICE
  static int64_t to_bytes(int64_t elements) { return elements * sizeof_bits<Element>::value / 8; }

  char *cursor_;
  int64_t pitch_;
};

}  // namespace demo
