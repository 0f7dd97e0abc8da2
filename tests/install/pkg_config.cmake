# cmake --install, then the compiler alone with pkg-config's flags.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

install_and_move(${library_build})
train_with_pkg_config()
# Whichever kind of library is installed, --static must ask for nothing that was not just linked.
run(pkg-config --libs wengert)
set(linked "${output}")
run(pkg-config --static --libs wengert)
if(NOT output STREQUAL linked)
  message(FATAL_ERROR "With --static, \"${linked}\" becomes \"${output}\".")
endif()

file(REMOVE_RECURSE ${work})
