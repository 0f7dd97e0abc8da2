# Tracing a graph tells the library's operations from a user's code by their files, which this lists for it.
function(wengert_list_operation_files source_folder)
  set(patterns tensor transform bridge nn optim graphs)
  list(TRANSFORM patterns REPLACE ".+" "${source_folder}/\\0/*.cc")
  file(GLOB_RECURSE files RELATIVE ${source_folder} ${patterns})
  list(JOIN files "\",\"" files)
  # A file with definitions of its own would leave its unit, and a compiler cache then spells its path unlike theirs.
  if(WENGERT_UNITY)
    set(scope DIRECTORY)
  else()
    set(scope SOURCE ${source_folder}/graphs/probe.cc)
  endif()
  set_property(${scope} APPEND PROPERTY COMPILE_DEFINITIONS "WENGERT_OPERATION_FILES=\"${files}\"")
endfunction()
