#include <fmt/format.h>

#include <dnnl.hpp>

#include "race.h"

namespace wengert::bench {
namespace {

using Role = prim::Conv::Role;
using Memory = dnnl::memory;

struct ConvLayer {
  Index batch, side, in, out, size, padding, stride = 1, groups = 1;
};

constexpr ConvLayer conv_layers[] = {
    {100, 28, 1, 6, 3, 0},
    {100, 13, 6, 16, 3, 0},
    {64, 28, 1, 32, 3, 1},
    {64, 14, 32, 64, 3, 1},
    {64, 32, 3, 16, 3, 1},
    {64, 32, 16, 16, 3, 1},
    {64, 32, 16, 32, 3, 1, 2},
    {64, 32, 16, 32, 1, 0, 2},
    {64, 16, 32, 32, 3, 1},
    {64, 16, 32, 64, 3, 1, 2},
    {64, 8, 64, 64, 3, 1},
    {16, 13, 16, 32, 3, 0},
    {16, 5, 32, 32, 3, 0},
    {16, 3, 32, 64, 3, 0},
    {64, 14, 6, 16, 5, 0},
    {8, 14, 256, 256, 3, 1},
    {8, 14, 1024, 256, 1, 0},
    // ResNet-18 on one image.
    {1, 224, 3, 64, 7, 3, 2},
    {1, 56, 64, 64, 3, 1},
    {1, 56, 64, 128, 3, 1, 2},
    {1, 28, 128, 128, 3, 1},
    {1, 28, 128, 256, 3, 1, 2},
    {1, 14, 256, 256, 3, 1},
    {1, 14, 256, 512, 3, 1, 2},
    {1, 14, 256, 512, 1, 0, 2},
    {1, 7, 512, 512, 3, 1},
    // Grouped, and depthwise.
    {8, 28, 128, 128, 3, 1, 1, 4},
    {8, 28, 128, 128, 3, 1, 1, 32},
    {8, 14, 256, 256, 3, 1, 1, 32},
    {8, 28, 128, 128, 3, 1, 1, 128},
    {8, 56, 96, 96, 3, 1, 2, 96},
    {32, 32, 24, 24, 3, 1, 1, 24},
    {32, 7, 512, 512, 3, 1, 1, 512},
    {8, 14, 192, 192, 7, 3, 1, 192},
};

/// oneDNN on channels-last images. It chooses the weights' layout, and converts them at each call, as a
/// training step must.
Side dnnl_side(const ConvLayer& layer, Role face, const Array& input, const Array& weight,
               const Array& output) {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto describe = [](const Memory::dims& dims, Memory::format_tag tag) {
    return Memory::desc(dims, Memory::data_type::f32, tag);
  };
  const auto images = [&](const Array& array) {
    return Memory(describe({array.layout.shape.begin(), array.layout.shape.end()}, Memory::format_tag::nhwc),
                  engine, array.data);
  };
  const Memory x = images(input), y = images(output);
  const Memory::dims grouped = {layer.groups, layer.out / layer.groups, layer.in / layer.groups, layer.size,
                                layer.size};
  const Memory w = layer.groups == 1
                       ? images(weight)
                       : Memory(describe(grouped, Memory::format_tag::gohwi), engine, weight.data);
  const Memory::desc any = describe(w.get_desc().get_dims(), Memory::format_tag::any);
  const Memory::dims stride(2, layer.stride), padding(2, layer.padding);
  constexpr dnnl::algorithm algorithm = dnnl::algorithm::convolution_auto;
  const dnnl::convolution_forward::primitive_desc forward(engine, dnnl::prop_kind::forward_training,
                                                          algorithm, x.get_desc(), any, y.get_desc(), stride,
                                                          padding, padding);
  dnnl::primitive_desc chosen = forward;
  if (face == Role::input) {
    chosen = dnnl::convolution_backward_data::primitive_desc(engine, algorithm, x.get_desc(), any,
                                                             y.get_desc(), stride, padding, padding, forward);
  } else if (face == Role::weight) {
    chosen = dnnl::convolution_backward_weights::primitive_desc(
        engine, algorithm, x.get_desc(), any, y.get_desc(), stride, padding, padding, forward);
  }
  const Memory own(face == Role::weight ? chosen.diff_weights_desc(0) : chosen.weights_desc(0), engine);
  const std::unordered_map<int, Memory> arguments = {
      {face == Role::input ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, x},
      {face == Role::weight ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, own},
      {face == Role::output ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, y}};
  Memory from = face == Role::weight ? own : w, to = face == Role::weight ? w : own;
  return {[=, convolution = dnnl::primitive(chosen), convert = dnnl::reorder(from, to),
           stream = dnnl::stream(engine)]() mutable {
            if (face != Role::weight) convert.execute(stream, from, to);
            convolution.execute(stream, arguments);
            if (face == Role::weight) convert.execute(stream, from, to);
            stream.wait();
          },
          face == Role::input    ? input
          : face == Role::weight ? weight
                                 : output};
}

void race(Table& table, const std::string& name, const ConvLayer& layer, Role face) {
  const Window window = {
      .size = layer.size, .stride = layer.stride, .padding = layer.padding, .image = layer.side};
  const auto images = [](Index count, Index channels, Index side) {
    return random_array(dense_layout(f32, {count, channels, side, side}, channels_last_order()));
  };
  const Array input = images(layer.batch, layer.in, layer.side);
  const Array weight = images(layer.out, layer.in / layer.groups, layer.size);
  const Array output = images(layer.batch, layer.out, window.positions().width);
  const Side peer = dnnl_side(layer, face, input, weight, output);
  const Side ours = our_side(prim::Conv{face, window, layer.groups}, face == Role::input ? weight : input,
                             face == Role::output ? weight : output, peer.result.layout, table.threads);
  // The count is the direct method's, so Winograd's can pass the peak.
  table.race(name, 2.0 * output.layout.count() * weight.layout.count() / layer.out, {ours, peer});
}

}  // namespace

void race_convs(int threads, std::string_view filter) {
  Table table(threads, filter, {"oneDNN"});
  for (const ConvLayer& layer : conv_layers) {
    for (const auto& [face, result] :
         {std::pair(Role::output, "y"), {Role::input, "dx"}, {Role::weight, "dw"}}) {
      const std::string name =
          fmt::format("conv {0}x{1}x{1} {2}>{3} k{4} p{5} s{6} g{7} {8}", layer.batch, layer.side, layer.in,
                      layer.out, layer.size, layer.padding, layer.stride, layer.groups, result);
      if (table.wants(name)) race(table, name, layer, face);
    }
  }
}

}  // namespace wengert::bench
