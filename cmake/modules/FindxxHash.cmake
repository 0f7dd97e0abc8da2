# Distributions build xxHash with make, which installs no package file for CMake.
include(${CMAKE_CURRENT_LIST_DIR}/PlainLibrary.cmake)
wengert_find_plain_library(xxHash xxhash.h xxhash)
