# The library, its headers, and the files by which CMake and pkg-config find them wherever they are moved.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wengert)
get_target_property(library_type wengert TYPE)

# What a program must link beside a static library, as CMake, pkg-config and dpkg each say it.
set(find_dependencies "")
set(pc_libraries "")
set(debian_depends "")
if(library_type STREQUAL STATIC_LIBRARY)
  set(find_dependencies "find_dependency(Threads)\n")
  set(pc_libraries " -pthread -l${CMAKE_DL_LIBS}")
  install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/modules DESTINATION ${package_folder})
endif()
foreach(package IN LISTS wengert_dependencies)
  wengert_read_row(${package})
  if(wengert_source_${package} AND NOT row_FOR)
    file(GLOB licences LIST_DIRECTORIES false ${wengert_source_${package}}/LICENSE* ${wengert_source_${package}}/COPY*)
    install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${package})
  endif()
  if(NOT row_LIBRARY OR NOT library_type STREQUAL STATIC_LIBRARY)
    continue()
  endif()
  if(wengert_source_${package})
    # Nothing else will provide it, so it goes along, out of the way of the system's.
    install(FILES $<TARGET_FILE:${row_TARGET}> DESTINATION ${CMAKE_INSTALL_LIBDIR}/wengert)
    string(PREPEND pc_libraries " \${libdir}/wengert/lib${row_LIBRARY}.a")
    continue()
  endif()

  if(row_SAME_MAJOR AND wengert_version_${package} MATCHES "^[0-9]+")
    math(EXPR next "${CMAKE_MATCH_0} + 1")
    set(row_FIND ${wengert_version_${package}}...<${next})
    set(row_DEBIAN "${row_DEBIAN} (>= ${wengert_version_${package}})" "${row_DEBIAN} (<< ${next})")
  endif()
  string(JOIN " " arguments ${package} ${row_FIND})
  string(APPEND find_dependencies "find_dependency(${arguments})\n")
  list(APPEND debian_depends ${row_DEBIAN})
  # Named as libraries, since a required package would bring its compiler flags too.
  string(PREPEND pc_libraries " -l${row_LIBRARY}")
  get_target_property(imported ${row_TARGET} IMPORTED)
  if(imported)
    get_target_property(file ${row_TARGET} LOCATION)
    cmake_path(GET file PARENT_PATH folder)
    if(file AND NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      string(PREPEND pc_libraries " -L${folder}")
    endif()
  endif()
endforeach()

install(TARGETS wengert EXPORT wengert-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/wengert TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

set(generated ${PROJECT_BINARY_DIR}/packaging)
configure_file(${CMAKE_CURRENT_LIST_DIR}/wengert-config.cmake.in ${generated}/wengert-config.cmake @ONLY)
# Before 1.0, a minor release may change the interface.
write_basic_package_version_file(${generated}/wengert-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT wengert-targets NAMESPACE wengert:: DESTINATION ${package_folder})
install(FILES ${generated}/wengert-config.cmake ${generated}/wengert-config-version.cmake DESTINATION ${package_folder})

if(WENGERT_HAS_MPI)
  install(TARGETS wengert_mpi EXPORT wengert-mpi-targets)
  install(EXPORT wengert-mpi-targets NAMESPACE wengert:: DESTINATION ${package_folder})
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/wengert-mpi.cmake DESTINATION ${package_folder})
endif()

# Appending an absolute folder, which some distributions configure, drops the prefix.
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE prefix_from_pc)
configure_file(${CMAKE_CURRENT_LIST_DIR}/wengert.pc.in ${generated}/wengert.pc @ONLY)
install(FILES ${generated}/wengert.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/Packages.cmake)
endif()
