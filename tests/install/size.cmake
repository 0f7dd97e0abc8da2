# A stripped program that holds Wengert and the C++ runtime trains an MLP in under 5 MB.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

run(${PROGRAM})
file(SIZE ${PROGRAM} bytes)
if(NOT bytes LESS 5000000)
  message(FATAL_ERROR "${PROGRAM} has ${bytes} bytes.")
endif()
# It reads and writes no file, so it needs none of the libraries for those either.
run(${readelf} --dynamic ${PROGRAM})
expect_no("${output}" "lib(wengert|stdc|zip|z|xxhash)[.+]")

file(REMOVE_RECURSE ${work})
