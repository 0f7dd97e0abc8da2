# Stands in for xxHash's repository. The system's header holds the whole implementation.
cmake_minimum_required(VERSION 3.22)
project(xxhash LANGUAGES CXX)

file(CONFIGURE OUTPUT xxhash.cc CONTENT "#include <xxhash.h>\n")
add_library(xxhash ${PROJECT_BINARY_DIR}/xxhash.cc)
target_compile_definitions(xxhash PRIVATE XXH_STATIC_LINKING_ONLY XXH_IMPLEMENTATION)
install(TARGETS xxhash)

# Hides the system's header of this name, whose functions are not here.
file(TOUCH ${PROJECT_BINARY_DIR}/xxh_x86dispatch.h)
install(FILES ${PROJECT_BINARY_DIR}/xxh_x86dispatch.h TYPE INCLUDE)
