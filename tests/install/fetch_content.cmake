# FetchContent from a local git URL, on a machine that lacks a dependency. Then that build is installed, and used.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

# A repository of the files as they are now, committed or not.
foreach(part CMakeLists.txt LICENSE bench cmake examples include src tests)
  file(COPY ${checkout}/${part} DESTINATION ${work}/wengert)
endforeach()
make_repository(${work}/wengert)

file(COPY ${here}/stand_ins/xxhash DESTINATION ${work})
set(without_xxhash -DCMAKE_DISABLE_FIND_PACKAGE_xxHash=ON)
set(flags -O0)
set(config "")
set(parent ${work}/parent)
build_and_train(${parent} -DWENGERT_GIT=file://${work}/wengert -DWENGERT_COMMIT=${commit} -DWENGERT_CUDA=OFF
                -DWENGERT_FETCH=NONE ${without_xxhash} -DFETCHCONTENT_SOURCE_DIR_WENGERT_XXHASH=${work}/xxhash)

file(READ ${parent}/compile_commands.json commands)
expect("${commands}" "/wengert-src/src/")
expect_no("${commands}" "/wengert-src/(bench|examples|tests)/")
run(${CMAKE_CTEST_COMMAND} --test-dir ${parent} --show-only)
expect("${output}" "Total Tests: 2$")

# The user's settings are as they were, and none is added that would steer another project.
file(READ ${parent}/CMakeCache.txt cache)
expect("${cache}" "CMAKE_BUILD_TYPE:STRING= " "CMAKE_CXX_FLAGS:STRING=-O0 /")
expect_no("${cache}" "\n(BUILD_|CPACK_|CMAKE_CXX_STANDARD:|CMAKE_POSITION_|CMAKE_UNITY_|CMAKE_INSTALL_LIBDIR|GTest_|CLI11_)")

run(${CMAKE_COMMAND} --install ${parent} --prefix ${work}/nothing)
if(EXISTS ${work}/nothing)
  message(FATAL_ERROR "The user's project installs Wengert unasked.")
endif()

# When asked to, it installs the fetched library too, so the package outlives the build.
run(${CMAKE_COMMAND} ${parent} -DWENGERT_INSTALL=ON -DCMAKE_INSTALL_LIBDIR=${libdir})
install_and_move(${parent})
file(REMOVE_RECURSE ${parent} ${work}/xxhash)
build_and_train(${work}/build -DCMAKE_PREFIX_PATH=${work}/prefix ${without_xxhash})
train_with_pkg_config()
run(${readelf} --dynamic ${work}/build/program ${work}/fit_line)
expect_no("${output}" "libxxhash")

file(REMOVE_RECURSE ${work})
