# A user's project. It fetches Wengert if WENGERT_GIT says from where, and else finds it.
cmake_minimum_required(VERSION 3.22)
project(fit_line LANGUAGES CXX)

# As plugins are usually built.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(WENGERT_GIT)
  include(FetchContent)
  FetchContent_Declare(wengert GIT_REPOSITORY ${WENGERT_GIT} GIT_TAG ${WENGERT_COMMIT})
  FetchContent_MakeAvailable(wengert)
else()
  separate_arguments(WANTED)
  find_package(wengert 0.1 REQUIRED ${WANTED})
endif()

add_library(fit_line OBJECT fit_line.cc)
target_link_libraries(fit_line PUBLIC wengert::wengert)
# The headers must be quiet in a strict build, so they are not excused as system headers.
set_target_properties(fit_line PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
target_compile_options(fit_line PRIVATE -Wall -Wextra -Werror)

add_executable(program main.cc)
target_link_libraries(program PRIVATE fit_line)

add_library(plugin MODULE)
target_link_libraries(plugin PRIVATE fit_line)
add_executable(host host.cc)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS})

if(wengert_mpi_FOUND)
  add_executable(ranks ranks.cc)
  target_link_libraries(ranks PRIVATE wengert::mpi)
endif()

enable_testing()
add_test(NAME program COMMAND program)
add_test(NAME plugin COMMAND host $<TARGET_FILE:plugin>)
