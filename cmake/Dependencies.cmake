# Everything that the build needs beside a compiler. FindOrFetch.cmake says what a row means.
include(${CMAKE_CURRENT_LIST_DIR}/FindOrFetch.cmake)
list(PREPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR}/modules)

find_package(Threads REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(x86_64 ON)
else()
  set(x86_64 OFF)
endif()

wengert_dependency(fmt FIND 9 TARGET fmt::fmt DEBIAN libfmt-dev LIBRARY fmt SAME_MAJOR
  GIT https://github.com/fmtlib/fmt.git COMMIT a33701196adfad74917046096bf5a2aa0ab0bb50 # 9.1.0
  OPTIONS FMT_DOC=OFF FMT_TEST=OFF)
wengert_dependency(hwy FIND 1.0.3 TARGET hwy::hwy DEBIAN libhwy-dev LIBRARY hwy
  GIT https://github.com/google/highway.git COMMIT 58746ca5b9f9444a2a3549704602ecc6239f8f41 # 1.0.3
  OPTIONS HWY_ENABLE_CONTRIB=OFF HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_TESTS=OFF)
wengert_dependency(ZLIB TARGET ZLIB::ZLIB DEBIAN zlib1g-dev LIBRARY z
  GIT https://github.com/madler/zlib.git COMMIT 51b7f2abdade71cd9bb0e7a373ef2610ec6f9daf # v1.3.1
  OPTIONS ZLIB_BUILD_EXAMPLES=OFF)
# NumPy's archives are stored or deflated, and never encrypted.
wengert_dependency(libzip FIND MODULE TARGET wengert::libzip DEBIAN libzip-dev LIBRARY zip
  GIT https://github.com/nih-at/libzip.git COMMIT 6f8a0cdd24a0dc6cce9dac4a7679da784ab124ea # v1.11.4
  OPTIONS BUILD_DOC=OFF BUILD_EXAMPLES=OFF BUILD_OSSFUZZ=OFF BUILD_REGRESS=OFF BUILD_TOOLS=OFF ENABLE_BZIP2=OFF
          ENABLE_GNUTLS=OFF ENABLE_LZMA=OFF ENABLE_MBEDTLS=OFF ENABLE_OPENSSL=OFF ENABLE_ZSTD=OFF)
wengert_dependency(xxHash FIND MODULE TARGET wengert::xxHash DEBIAN libxxhash-dev LIBRARY xxhash
  GIT https://github.com/Cyan4973/xxHash.git COMMIT bbb27a5efb85b92a0486cf361a8635715a53f6ba # v0.8.2
  FOLDER cmake_unofficial OPTIONS XXHASH_BUILD_XXHSUM=OFF DISPATCH=${x86_64} PLATFORM=${CMAKE_SYSTEM_PROCESSOR})

wengert_dependency(dlpack TARGET dlpack::dlpack DEBIAN libdlpack-dev FOLDER include
  GIT https://github.com/dmlc/dlpack.git COMMIT 3ea601bb413074c49a77c4ce3218bc08f8c4703c) # v1.1
wengert_dependency(Eigen3 FIND 3.4 CONFIG TARGET Eigen3::Eigen DEBIAN libeigen3-dev
  GIT https://gitlab.com/libeigen/eigen.git COMMIT 3147391d946bb4b6c68edd901f2add6ac1f31f8c) # 3.4.0
wengert_dependency(nlohmann_json FIND 3.11 TARGET nlohmann_json::nlohmann_json DEBIAN nlohmann-json3-dev FOLDER include
  GIT https://github.com/nlohmann/json.git COMMIT 9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03) # v3.11.3
if(x86_64)
  wengert_dependency(xbyak TARGET xbyak::xbyak DEBIAN libxbyak-dev
    GIT https://github.com/herumi/xbyak.git COMMIT a1ac3750f9a639b5a6c6d6c7da4259b8d6790989) # v6.68
endif()

wengert_dependency(CLI11 FOR WENGERT_BUILD_EXAMPLES TARGET CLI11::CLI11 DEBIAN libcli11-dev FOLDER include
  GIT https://github.com/CLIUtils/CLI11.git COMMIT 70f8072f9dd2292fd0b9f9e5f58e279f60483ed3) # v2.1.2
wengert_dependency(GTest FOR WENGERT_BUILD_TESTS FIND CONFIG TARGET GTest::gmock DEBIAN libgtest-dev libgmock-dev)
wengert_dependency(rapidcheck FOR WENGERT_BUILD_TESTS TARGET rapidcheck DEBIAN librapidcheck-dev)
wengert_dependency(Boost FOR WENGERT_BUILD_TESTS FIND CONFIG TARGET Boost::headers DEBIAN libboost-dev)
wengert_dependency(benchmark FOR WENGERT_BUILD_BENCHMARKS TARGET benchmark::benchmark DEBIAN libbenchmark-dev)

wengert_find_or_fetch()
