# CPack's tarball, unpacked anywhere.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

pack(TGZ wengert-*.tar.gz)
file(ARCHIVE_EXTRACT INPUT ${package} DESTINATION ${work}/unpacked)
file(GLOB prefix ${work}/unpacked/wengert-*)
train_with_package(${prefix})

file(REMOVE_RECURSE ${work})
