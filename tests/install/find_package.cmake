# cmake --install, then find_package.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

install_and_move(${library_build})
train_with_package(${work}/prefix)
if(shared)
  run(${readelf} --dynamic ${work}/build/program)
  expect("${output}" "libwengert\\.so\\.0\\.1[^.]")
  # Its user needs none of the dependencies' development files.
  file(READ ${work}/build/CMakeCache.txt cache)
  expect_no("${cache}" "fmt_DIR|hwy_DIR|ZLIB_INCLUDE_DIR")
endif()

# Only a component that is required and absent stops the package from being found.
set(configure ${CMAKE_COMMAND} ${work}/build)
run(${configure} "-DWANTED=OPTIONAL_COMPONENTS absent")
try(${configure} "-DWANTED=COMPONENTS absent")
expect("${output}" "CMake Error" "has no component named absent")
if(mpirun)
  run(${configure} "-DWANTED=COMPONENTS mpi")
  run(${CMAKE_COMMAND} --build ${work}/build --target ranks)
  run(${mpirun} -n 2 ${work}/build/ranks)
endif()

file(REMOVE_RECURSE ${work})
