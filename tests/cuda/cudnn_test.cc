// cuDNN itself judges the graphs that it is given. It can do so without a GPU, from a description of one.

#include "cuda/vendor/cudnn.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

// These exist only under LeakSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace wengert::testing {
namespace {

namespace cudnn = gpu::cudnn;

constexpr std::string_view h100_properties = R"({
  "deviceName": "H100", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0,
  "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132, "warpSize": 32, "maxCtasPerSM": 32,
  "maxThreadsPerSM": 2048, "maxThreadsPerBlock": 1024, "maxRegistersPerSM": 65536, "regsPerBlock": 65536,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
  "reservedSharedMemoryPerBlock": 1024, "l2CacheSize": 52428800, "totalGlobalMem": 85000000000,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
  "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535]})";

class CudnnForAnH100 : public ::testing::Test {
 protected:
  void SetUp() override {
    // cuDNN loads and unloads other libraries, which leak.
    if (__lsan_disable != nullptr) __lsan_disable();
    // Its engines check that there is a driver, and the toolkit's stub will do.
    if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr && dlopen(DRIVER_STUB, RTLD_LAZY) == nullptr)
      GTEST_SKIP() << "no driver, and no stub of one";
    device_.emplace(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
        .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, h100_properties.data(),
             h100_properties.size())
        .finalise();
  }

  void TearDown() override {
    if (__lsan_enable != nullptr) __lsan_enable();
  }

  bool has_engine(const cudnn::OperationGraph& graph, bool allows_tensor_cores = true) const {
    return !find_configurations(graph, allows_tensor_cores, &device_.value()).empty();
  }

 private:
  std::optional<cudnn::Descriptor> device_;
};

cudnn::Attention attention_of(DType dtype, std::int64_t features, bool is_causal) {
  return {dtype, 3, 4, 100, is_causal ? 100 : 72, features, features, 0.125, is_causal, true};
}

TEST_F(CudnnForAnH100, HasRepeatableEnginesForJustTheAttentionThatItIsOffered) {
  for (const DType dtype : {bf16, f16}) {
    for (const std::int64_t features : {8, 20, 64, 256}) {
      for (const bool is_causal : {false, true}) {
        const cudnn::Attention attention = attention_of(dtype, features, is_causal);
        const bool is_offered = may_fuse(attention, 90);
        EXPECT_EQ(is_offered, features != 20);
        EXPECT_EQ(has_engine(describe_forward(attention)), is_offered) << features;
        EXPECT_EQ(has_engine(describe_backward(attention)), is_offered) << features;
      }
    }
  }
}

TEST_F(CudnnForAnH100, HasNoAttentionInTrueF32) {
  EXPECT_FALSE(has_engine(describe_forward(attention_of(f32, 64, true)), /*allows_tensor_cores=*/false));
}

TEST_F(CudnnForAnH100, HasRepeatableEnginesForEachFaceOfAConvolution) {
  for (const DType dtype : {bf16, f32, f64}) {
    for (int role = 0; role < 3; ++role) {
      gpu::Operands operands;
      const Shape shapes[] = {{8, 32, 14, 14}, {64, 16, 3, 3}, {8, 64, 7, 7}};
      for (int other = 0; other < 3; ++other) {
        (other == role ? operands.outputs : operands.inputs)
            .push_back({.layout = dense_layout(dtype, shapes[other], channels_last_order())});
      }
      const prim::Conv conv{
          static_cast<prim::Conv::Role>(role), {.size = 3, .stride = 2, .padding = 1, .image = 14}, 2};
      EXPECT_TRUE(has_engine(cudnn::describe(conv, operands), dtype != f32)) << dtype << ' ' << role;
    }
  }
}

}  // namespace
}  // namespace wengert::testing
