# Each test builds project/ outside the checkout, against Wengert as a user would get it. All have the label `install`.
get_target_property(library_type wengert TYPE)
string(COMPARE EQUAL ${library_type} SHARED_LIBRARY shared)
set(settings ${CMAKE_CURRENT_BINARY_DIR}/settings-$<CONFIG>.cmake)
file(GENERATE OUTPUT ${settings} CONTENT "
set(checkout [[${PROJECT_SOURCE_DIR}]])
set(library_build [[${PROJECT_BINARY_DIR}]])
set(config [[$<CONFIG>]])
set(shared ${shared})
set(libdir [[${CMAKE_INSTALL_LIBDIR}]])
set(generator [[${CMAKE_GENERATOR}]])
set(compiler [[${CMAKE_CXX_COMPILER}]])
set(flags [[${CMAKE_CXX_FLAGS}]])
set(linker_flags [[${CMAKE_EXE_LINKER_FLAGS}]])
set(mpirun [[${mpirun}]])
set(readelf [[${CMAKE_READELF}]])
")

function(wengert_install_test name)
  add_test(NAME install_${name} COMMAND ${CMAKE_COMMAND} -DSETTINGS=${settings} ${ARGN}
                                        -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
  set_tests_properties(install_${name} PROPERTIES LABELS install)
endfunction()

# Never built: it shows the files to clang-tidy and to editors.
add_library(outside_project OBJECT EXCLUDE_FROM_ALL project/fit_line.cc project/host.cc project/main.cc project/ranks.cc)
target_link_libraries(outside_project PRIVATE wengert)

if(CMAKE_CROSSCOMPILING)
  return()
endif()
wengert_install_test(find_package)

# Sanitizers change nothing in how a static library is packed, and make it slow to pack.
string(FIND "${CMAKE_CXX_FLAGS}" -fsanitize sanitized)
if(shared OR sanitized EQUAL -1)
  wengert_install_test(pkg_config)
  wengert_install_test(tarball)
  find_program(WENGERT_DPKG dpkg)
  if(WENGERT_DPKG)
    wengert_install_test(deb)
  endif()
endif()

if(NOT shared AND sanitized EQUAL -1)
  wengert_install_test(dependencies)
  if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_FLAGS_RELEASE MATCHES "-O2")
    wengert_install_test(size -DPROGRAM=$<TARGET_FILE:small_mlp>)
  endif()
  # The one test that compiles the library again.
  wengert_install_test(fetch_content)
  set_tests_properties(install_fetch_content PROPERTIES LABELS "install;slow" COST 1000)
endif()
