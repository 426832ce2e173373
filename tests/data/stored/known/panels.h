// A tile library that shares no name with CUTLASS. `panels.toml` is its pack.
#pragma once
#include <cstdint>

namespace panels {

struct Cell {
  int x, y;
};

template <typename T, int Lanes>
struct Packet {
  T values[Lanes];
};

template <typename Scalar, int Width, int Height, int Lanes>
class PanelCursor {
 public:
  using Chunk = Packet<Scalar, Lanes>;
  static_assert(Width % Lanes == 0, "a row is whole packets");

  PanelCursor(Scalar *data, int leading, int worker) : chunks_(reinterpret_cast<Chunk *>(data) + worker), leading_(leading) {}

  void skip(int scalars) { chunks_ += scalars; }
  void jump(Cell by) { chunks_ += (by.x * Width + by.y * Height * leading_) / Lanes; }
  void fetch(Chunk &into) const { into = *chunks_; }

  void fetch_at(Chunk &into, Cell at) const { into = chunks_[(at.x * Width + at.y * Height * leading_) / Lanes]; }

  void put_at(Chunk const &from, Cell at) {
    int across = at.x * Height;
    chunks_[(across + at.y * Height * leading_) / Lanes] = from;
  }

 private:
  Chunk *chunks_;
  int leading_;
};

}  // namespace panels
