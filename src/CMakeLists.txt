wengert_sources(sources base scalar graph compiler cpu tensor transform bridge distributed nn optim data io report graphs)
add_library(wengert ${sources})
add_library(wengert::wengert ALIAS wengert)
wengert_configure(wengert)
# The same objects serve a program, a plugin and the shared library, whose interface may change with each minor release.
set_target_properties(wengert PROPERTIES POSITION_INDEPENDENT_CODE ON DEFINE_SYMBOL "" VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# No symbol is marked for export, so a parent project's wish to hide them cannot apply.
set_property(TARGET wengert PROPERTY CXX_VISIBILITY_PRESET)
# A shared library is never unloaded, since threads may hold its thread-local state.
# Fetched dependencies are hidden, since the program may have other versions.
target_link_options(wengert PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
target_include_directories(wengert PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                   PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wengert PRIVATE Threads::Threads)
wengert_link_dependencies(wengert)
# Rounding is the source's business: a product and a sum merge only where a kernel says so.
target_compile_options(wengert PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
# So that a linker can drop what a program never calls.
target_compile_options(wengert PRIVATE -ffunction-sections -fdata-sections)
# A parent project that names no build type would get kernels that are many times as slow.
if(NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
  target_compile_options(wengert PRIVATE $<$<CONFIG:>:-O2>)
endif()
wengert_add_cuda(wengert)
# Marks the library's own calls: see Caller.
target_compile_definitions(wengert PRIVATE WG_IS_LIBRARY=true)
# Optimising Eigen's instrumented code takes minutes, and the tests' matrices are small.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set_source_files_properties(cpu/linalg/svd.cc PROPERTIES COMPILE_OPTIONS -O0)
endif()
