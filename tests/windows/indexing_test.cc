#include <gmock/gmock.h>

#include "support/kernels.h"
#include "wengert/base/error.h"

namespace wengert::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Meaning = prim::CheckIndex::Meaning;

WG_ON_EACH_INSTRUCTION_SET(Indexing);

std::vector<std::int64_t> checked(std::vector<std::int64_t> indices, std::int64_t length, Meaning meaning) {
  std::vector<std::int64_t> result(indices.size());
  const auto view = [](std::vector<std::int64_t>& values) {
    return Array{
        {}, reinterpret_cast<std::byte*>(values.data()), row_major_layout(i64, {std::ssize(values)})};
  };
  run_kernel(prim::CheckIndex{length, meaning}, {view(indices)}, {view(result)}, 2);
  return result;
}

TEST(CheckIndex, CountsPositionsFromTheEnd) {
  EXPECT_THAT(checked({0, 4, -1, -5}, 5, Meaning::position), ElementsAre(0, 4, 4, 0));
}

TEST(CheckIndex, NamesTheFirstBadIndex) {
  EXPECT_THAT([] { checked({0, -77, 88}, 76, Meaning::position); }, ThrowsMessage<Error>(HasSubstr("-77")));
  EXPECT_THAT([] { checked({9, -3, 12}, 10, Meaning::label); }, ThrowsMessage<Error>(HasSubstr("-3")));
  EXPECT_THROW(checked({10}, 10, Meaning::label), Error);
}

struct IndexingCase {
  Shape shape;        // Of the indices,
  Shape drawn_shape;  // which are broadcast from this.
  int axis;
  std::int64_t length;
  AxisOrder order;  // Of the input's axes in memory.
};

const IndexingCase indexing_cases[] = {
    {{1}, {1}, 0, 3, {0}},
    {{50}, {50}, 0, 7, {0}},
    {{301, 1}, {301, 1}, 1, 10, {0, 1}},
    {{900, 131}, {900, 1}, 0, 65, {0, 1}},     // An embedding.
    {{40001, 3}, {40001, 1}, 0, 500, {0, 1}},  // Short rows.
    {{7, 9001, 2}, {7, 9001, 2}, 1, 9, {1, 0, 2}},
    {{9, 21}, {9, 1}, 0, 5, {1, 0}},
    {{5, 3, 4, 5}, {5, 1, 1, 1}, 0, 11, {0, 1, 2, 3}},
    {{3, 40, 19}, {1, 40, 1}, 1, 6, {0, 1, 2}},
    {{6, 1, 9}, {1, 1, 1}, 1, 1, {0, 1, 2}},
    {{13, 50, 31}, {13, 50, 31}, 1, 17, {2, 0, 1}},
    {{4, 5, 6}, {4, 1, 6}, 2, 3, {0, 2, 1}},
};

Array draw_indices(const IndexingCase& c, std::mt19937& generator) {
  Array indices = Array::allocate(row_major_layout(i64, c.drawn_shape));
  std::generate_n(reinterpret_cast<std::int64_t*>(indices.data), indices.layout.count(),
                  [&] { return generator() % c.length; });
  indices.layout = broadcast(indices.layout, c.shape);
  return indices;
}

template <class T>
Array numbered(const Layout& layout) {
  Array array = Array::allocate(layout);
  for (std::int64_t i = 0, count = layout.count(); i < count; ++i)
    reinterpret_cast<T*>(array.data)[i] = T(i % 251);
  return array;
}

template <class Work>
void expect_bytes(const Work& work, const std::vector<Array>& inputs, const Array& expected) {
  for (const int threads : {1, 2, 3, 8}) {
    const Array actual = poisoned(expected.layout);
    run_kernel(work, inputs, {actual}, threads);
    EXPECT_EQ(std::memcmp(actual.data, expected.data, expected.layout.bytes()), 0)
        << expected.layout.shape << " on " << threads << " threads";
  }
}

template <class T>
void check_gather(const IndexingCase& c) {
  std::mt19937 generator(5);
  const Array indices = draw_indices(c, generator);
  const Array x = numbered<T>(dense_layout(dtype_of<T>, c.shape.with(c.axis, c.length), c.order));
  const Array expected = poisoned(row_major_layout(dtype_of<T>, c.shape));
  for_each_index(c.shape, [&](const Dims& index) {
    at<T>(expected, index) = at<T>(x, index.with(c.axis, at<std::int64_t>(indices, index)));
  });
  expect_bytes(prim::Gather{c.axis}, {x, indices}, expected);
}

TEST(Gather, MatchesPlainLoops) {
  for (const IndexingCase& c : indexing_cases) {
    check_gather<std::uint8_t>(c);
    check_gather<float>(c);
    check_gather<std::int64_t>(c);
    check_gather<std::complex<double>>(c);
  }
}

template <class T>
void check_scatter_add(const IndexingCase& c) {
  std::mt19937 generator(6);
  const Array indices = draw_indices(c, generator);
  const Array x = numbered<T>(dense_layout(dtype_of<T>, c.shape, c.order));
  const Array expected = Array::allocate(row_major_layout(dtype_of<T>, c.shape.with(c.axis, c.length)));
  std::memset(expected.data, 0, expected.layout.bytes());
  for_each_index(c.shape, [&](const Dims& index) {
    at<T>(expected, index.with(c.axis, at<std::int64_t>(indices, index))) += at<T>(x, index);
  });
  expect_bytes(prim::ScatterAdd{c.axis, c.length}, {x, indices}, expected);
}

TEST_P(Indexing, ScatterAddMatchesPlainLoops) {
  for (const IndexingCase& c : indexing_cases) {
    check_scatter_add<float>(c);
    check_scatter_add<double>(c);
    check_scatter_add<std::int64_t>(c);
  }
}

}  // namespace
}  // namespace wengert::testing
