# What the tests share. Each has a temporary folder, `work`, which stays only if the test fails.
cmake_minimum_required(VERSION 3.22)
include(${SETTINGS})
set(here ${CMAKE_CURRENT_LIST_DIR})
# Whatever is missing on this machine, git reads only local folders.
set(ENV{GIT_ALLOW_PROTOCOL} file)

# Runs a command, and sets `output` to what it printed and `status` to how it ended.
macro(try)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endmacro()

function(run)
  try(${ARGN})
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "${command}\nended with ${status}:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

# `text` must match each of the patterns that follow. CMake wraps its messages, so any white space counts as a space.
function(expect text)
  string(REGEX REPLACE "[ \n]+" " " flat "${text}")
  foreach(pattern IN LISTS ARGN)
    if(NOT flat MATCHES "${pattern}")
      message(FATAL_ERROR "Expected \"${pattern}\" in:\n${text}")
    endif()
  endforeach()
endfunction()

function(expect_no text pattern)
  if(text MATCHES "${pattern}")
    message(FATAL_ERROR "Did not expect \"${CMAKE_MATCH_0}\" in:\n${text}")
  endif()
endfunction()

# Makes `folder` a repository of one commit, and sets `commit` to it.
function(make_repository folder)
  set(git git -C ${folder} -c user.name=test -c user.email= -c commit.gpgsign=false)
  run(${git} init --quiet)
  run(${git} add --all)
  run(${git} commit --quiet --no-verify --message "A release")
  run(${git} rev-parse HEAD)
  set(commit ${output} PARENT_SCOPE)
endfunction()

# Installs a build, and then moves it to `work`/prefix, since a package must work wherever it is unpacked.
function(install_and_move build)
  list(TRANSFORM config PREPEND "--config;")
  run(${CMAKE_COMMAND} --install ${build} ${config} --prefix ${work}/staged)
  file(RENAME ${work}/staged ${work}/prefix)
endfunction()

# Wengert may give the user's files C++20 and its include folder, and no other flag.
function(expect_no_leaked_flags build)
  file(READ ${build}/compile_commands.json commands)
  string(REGEX MATCH "\"command\": \"([^\n]*) -o [^ ]+ -c [^\n]*/project/fit_line.cc" found "${commands}")
  if(NOT found)
    message(FATAL_ERROR "${build} does not compile fit_line.cc.")
  endif()
  separate_arguments(leaked UNIX_COMMAND "${CMAKE_MATCH_1}")
  separate_arguments(own UNIX_COMMAND "${flags} -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -Wall -Wextra -Werror")
  list(POP_FRONT leaked)
  list(REMOVE_ITEM leaked ${own} -std=gnu++20)
  expect("${leaked}" "^-I${work}/[^\\;]*/include$")
endfunction()

# Builds project/ in `build` with the options that follow, and trains in a program and in a plugin.
function(build_and_train build)
  # The flags are passed on because a library built with sanitizers links only with them.
  run(${CMAKE_COMMAND} -S ${work}/project -B ${build} -G ${generator} -DCMAKE_CXX_COMPILER=${compiler}
      "-DCMAKE_CXX_FLAGS=${flags}" "-DCMAKE_EXE_LINKER_FLAGS=${linker_flags}" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON ${ARGN})
  expect_no_leaked_flags(${build})
  run(${CMAKE_COMMAND} --build ${build})
  run(${CMAKE_CTEST_COMMAND} --test-dir ${build} --no-tests=error --output-on-failure)
endfunction()

# Trains with the package under `prefix`, and with no other that this machine may have.
function(train_with_package prefix)
  build_and_train(${work}/build -DCMAKE_PREFIX_PATH=${prefix})
  file(STRINGS ${work}/build/CMakeCache.txt found REGEX "^wengert_DIR")
  expect("${found}" "=${prefix}/")
endfunction()

# Trains with what pkg-config says, with the options given, of the package in `work`/prefix.
function(train_with_pkg_config)
  set(ENV{PKG_CONFIG_PATH} ${work}/prefix/${libdir}/pkgconfig)
  run(pkg-config ${ARGN} --cflags wengert)
  expect("${output}" "^-I${work}/prefix/[^ ]*include$")
  run(pkg-config ${ARGN} --cflags --libs wengert)
  separate_arguments(arguments UNIX_COMMAND "${output} ${flags} ${linker_flags}")
  run(${compiler} -std=c++20 ${work}/project/main.cc ${work}/project/fit_line.cc ${arguments}
      -Wl,-rpath,${work}/prefix/${libdir} -o ${work}/fit_line)
  run(${CMAKE_COMMAND} -E chdir ${work} ./fit_line)
endfunction()

# Sets `package` to the file that a CPack generator makes.
function(pack cpack_generator pattern)
  list(TRANSFORM config PREPEND "-C;")
  run(${CMAKE_CPACK_COMMAND} --config ${library_build}/CPackConfig.cmake ${config} -G ${cpack_generator} -B ${work}/packed)
  file(GLOB package ${work}/packed/${pattern})
  if(NOT package)
    message(FATAL_ERROR "CPack made no ${pattern}:\n${output}")
  endif()
  set(package ${package} PARENT_SCOPE)
endfunction()

run(mktemp --directory --tmpdir wengert-XXXXXX)
file(REAL_PATH ${output} work)
file(COPY ${here}/project DESTINATION ${work})
