# A project of its own, since libFuzzer needs Clang. Only the parsers are compiled again, with the sanitizers;
# the linker takes the rest from the ordinary library. `./dev fuzz` builds and runs it.
cmake_minimum_required(VERSION 3.22)
project(wengert_fuzzer LANGUAGES CXX)
get_filename_component(root ${PROJECT_SOURCE_DIR}/../../.. ABSOLUTE)

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(files REQUIRED IMPORTED_TARGET libzip libxxhash zlib)

file(GLOB sources CONFIGURE_DEPENDS
     ${root}/tests/fuzz/*target.cc
     ${root}/src/io/*.cc
     # A graph's nodes are checked by applying them, so the operations parse its attributes.
     ${root}/src/graphs/*.cc ${root}/src/graph/*.cc ${root}/src/tensor/*.cc
     # With the sanitizer, this marks the bounds of recycled memory.
     ${root}/src/base/memory.cc)

add_executable(fuzzer main.cc ${sources})
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_features(fuzzer PRIVATE cxx_std_20)
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS WG_IS_LIBRARY=true)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only -fno-omit-frame-pointer ${sanitizers})
target_include_directories(fuzzer PRIVATE ${root}/include ${root}/src ${root}/tests)
target_link_options(fuzzer PRIVATE ${sanitizers})
target_link_libraries(fuzzer PRIVATE ${root}/build/release/src/libwengert.a fmt::fmt hwy::hwy PkgConfig::files
                                     ${CMAKE_DL_LIBS})
