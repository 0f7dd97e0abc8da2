include(FindPackageHandleStandardArgs)

# The body of a find module for a C library, which defines wengert::`package`.
macro(wengert_find_plain_library package header library)
  find_path(WENGERT_${package}_INCLUDE_DIR ${header})
  find_library(WENGERT_${package}_LIBRARY ${library})
  mark_as_advanced(WENGERT_${package}_INCLUDE_DIR WENGERT_${package}_LIBRARY)
  find_package_handle_standard_args(${package} REQUIRED_VARS WENGERT_${package}_LIBRARY WENGERT_${package}_INCLUDE_DIR)
  if(${package}_FOUND AND NOT TARGET wengert::${package})
    add_library(wengert::${package} UNKNOWN IMPORTED)
    set_target_properties(wengert::${package} PROPERTIES IMPORTED_LOCATION ${WENGERT_${package}_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${WENGERT_${package}_INCLUDE_DIR})
  endif()
endmacro()
