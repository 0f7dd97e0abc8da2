#include "cuda/generate/writer.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace wengert::gpu {

KernelWriter::KernelWriter(const Target& target, std::string_view name, std::string_view header)
    : specialised_(target.specialised), header_(header) {
  launch_.kernel.name = fmt::format("{}_kernel", name);
}

std::string KernelWriter::input(const View& view) {
  launch_.inputs.push_back(view);
  return fmt::format("input{}", launch_.inputs.size() - 1);
}

std::string KernelWriter::output(const View& view) {
  launch_.outputs.push_back(view);
  return fmt::format("output{}", launch_.outputs.size() - 1);
}

std::string KernelWriter::size(std::int64_t value) {
  largest_size_ = std::max(largest_size_, std::abs(value));
  return specialised_ ? fmt::format("Index({})", value) : fmt::format("Index({})", parameter(value));
}

std::string KernelWriter::parameter(std::int64_t value) {
  launch_.kernel.numbers.push_back(value);
  return fmt::format("number{}", launch_.kernel.numbers.size() - 1);
}

std::string KernelWriter::constant(std::int64_t value) {
  return specialised_ ? fmt::format("i64({:#x}ULL)", static_cast<std::uint64_t>(value)) : parameter(value);
}

std::string KernelWriter::window(const Window& window) {
  std::string text = "Window{";
  for (const auto side : {&Size2d::height, &Size2d::width}) {
    text += '{';
    for (const Size2d& part :
         {window.size, window.stride, window.padding, window.dilation, window.image, window.positions()}) {
      text += size(part.*side) + ", ";
    }
    text += "}, ";
  }
  return text + '}';
}

void KernelWriter::one_thread_per(std::int64_t count, int width) {
  set_grid(ceil_div(count / width, block_threads));
  line("const Index element = thread_position() * {};", width);
  line("if (element >= {}) return;", size(count));
}

void KernelWriter::coordinates(std::string_view position, const Shape& shape, const Dims& axes) {
  if (axes.empty()) return;
  // What is left of the position at the end is the outermost coordinate.
  line("Index at{} = {};", axes[0], position);
  for (int index = axes.size() - 1; index > 0; --index) {
    line("const Index at{} = split(at{}, {});", axes[index], axes[0], size(shape[axes[index]]));
  }
}

std::string KernelWriter::offset(const Layout& layout) {
  std::string text = "(0";
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t stride = layout.strides[axis];
    if (stride == 0 || layout.shape[axis] == 1) continue;
    text += stride == 1 ? fmt::format(" + at{}", axis) : fmt::format(" + at{} * {}", axis, size(stride));
  }
  return text + ')';
}

std::string KernelWriter::stride_argument(const View& view, int width) {
  if (width == 1 || view.has_packs(width, view.layout.rank() - 1)) return "";
  const std::int64_t stride = view.layout.strides.back();
  return ", " + (stride == 0 ? "0" : size(stride));
}

std::string_view KernelWriter::guard(const View& view) {
  reads_fault_ |= view.replaces.has_value();
  return view.replaces ? "if (!held) " : "";
}

void KernelWriter::store(const View& view, std::string_view values, int width, std::string_view shift) {
  const std::string pointer = output(view), distance = offset(view.layout);
  line("{}store({}, {} + {} + {}{});", guard(view), values, pointer, shift, distance,
       stride_argument(view, width));
}

std::string KernelWriter::load(const View& view, int width) {
  const std::string pointer = input(view), distance = offset(view.layout);
  return fmt::format("load<{}>({} + {}{})", width, pointer, distance, stride_argument(view, width));
}

void KernelWriter::set_grid(std::int64_t blocks, int threads) {
  launch_.kernel.blocks = blocks;
  launch_.kernel.threads = threads;
}

Launch KernelWriter::finish() {
  if (reads_fault_) body_ = fmt::format("const bool held = *{} != 0;\n", input(fault_flag())) + body_;

  Launch::Kernel& kernel = launch_.kernel;
  std::vector<std::string> parameters;
  std::int64_t largest = std::max(largest_size_, kernel.blocks * kernel.threads);
  const auto declare = [&](const std::vector<View>& views, std::string_view qualifier,
                           std::string_view role) {
    for (int index = 0; index < std::ssize(views); ++index) {
      const Layout& layout = views[index].layout;
      largest = std::max({largest, layout.count(), views[index].extent().size() / size_of(layout.dtype)});
      // No __restrict__: it would let loads move ahead of await_dependencies.
      parameters.push_back(fmt::format("{}{}* {}{}", qualifier, layout.dtype, role, index));
    }
  };
  declare(launch_.inputs, "const ", "input");
  declare(launch_.outputs, "", "output");
  for (int index = 0; index < std::ssize(kernel.numbers); ++index) {
    parameters.push_back(fmt::format("i64 number{}", index));
  }

  // Positions may run past the end by up to their own size.
  const bool narrow = largest < std::int64_t{1} << 30;
  kernel.source =
      fmt::format("using Index = {0};\nusing Size = unsigned {0};\n", narrow ? "int" : "long long");
  for (const std::string_view header : {{"elements.cuh"}, {"opcodes.cuh"}, {"reductions.cuh"}, header_}) {
    if (!header.empty()) kernel.source += fmt::format("#include \"{}\"\n", header);
  }
  kernel.source += fmt::format(
      "extern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\nawait_dependencies();\n{}}}\n",
      kernel.threads, kernel.name, fmt::join(parameters, ", "), body_);
  return std::move(launch_);
}

}  // namespace wengert::gpu
