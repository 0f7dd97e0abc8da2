// The operands of a product, those of a convolution's three faces among them.

#include "windows.cuh"

/// Where an element of an operand is. It counts as zero, and is not read, unless it is `present`.
template <class T>
struct Source {
  const T* address;
  bool present;

  WG_DEVICE T value() const { return present ? *address : 0; }
};
template <class T>
Source(const T*, bool) -> Source<T>;

/// One group of a convolution. The pointers passed to it are at that group's first channel.
struct Convolution {
  Window window;
  Index groups, inputs, outputs;  // The channels are those of one group.

  /// Rows are the window's positions, and columns are (tap, input channel).
  template <class T>
  WG_DEVICE Source<T> patches(const T* images, Index position, Index entry) const {
    const Point at = Point::at(position, window.rows.positions, window.columns.positions);
    const Index channel = split(entry, inputs), across = split(entry, window.columns.size), down = entry;
    const Index row = window.rows.pixel(at.row, down), column = window.columns.pixel(at.column, across);
    return {images + (window.pixel_index({at.image, row, column}) * groups * inputs + channel),
            window.rows.has_pixel(row) && window.columns.has_pixel(column)};
  }

  /// Rows are pixels, and columns are (tap, output channel): the output that the pixel reaches through that
  /// tap.
  template <class T>
  WG_DEVICE Source<T> reached(const T* output, Index pixel, Index entry) const {
    const Point at = Point::at(pixel, window.rows.pixels, window.columns.pixels);
    const Index channel = split(entry, outputs), across = split(entry, window.columns.size), down = entry;
    const Index row = window.rows.position(at.row, down), column = window.columns.position(at.column, across);
    return {output + (window.position_index({at.image, row, column}) * groups * outputs + channel),
            row >= 0 && column >= 0};
  }

  /// Rows are input channels, and columns are (tap, output channel).
  template <class T>
  WG_DEVICE Source<T> turned(const T* weights, Index input, Index entry) const {
    const Index output = split(entry, outputs), tap = entry;
    return {weights + ((output * window.rows.size * window.columns.size + tap) * inputs + input), true};
  }
};
