# Provides each row of a table of dependencies as a target: an installed package if there is one, or else a pinned
# commit. If any can be had in neither way, one error names all that are missing.
include(FetchContent)

set(WENGERT_FETCH MISSING CACHE STRING "Which dependencies to download: MISSING, ALL or NONE")
set_property(CACHE WENGERT_FETCH PROPERTY STRINGS MISSING ALL NONE)
if(NOT WENGERT_FETCH MATCHES "^(MISSING|ALL|NONE)$")
  message(FATAL_ERROR "WENGERT_FETCH is \"${WENGERT_FETCH}\", but must be MISSING, ALL or NONE.")
endif()
set(wengert_dependencies "")

# Adds a row for `package`, after any that it needs itself.
#
#   FIND        what find_package takes after the name
#   TARGET      what to link
#   DEBIAN      the packages that install it
#   FOR         the option that needs it, if the library does not
#   LIBRARY     the x of libx.a, unless it is only headers
#   SAME_MAJOR  code compiled against one major version links with no other
#   GIT COMMIT  where to fetch it. The commit is a release's, since a shallow clone holds no others.
#   FOLDER      where in that clone the LIBRARY's CMakeLists.txt is, or else the headers are
#   OPTIONS     what the LIBRARY is configured with
function(wengert_dependency package)
  set(wengert_row_${package} ${ARGN} PARENT_SCOPE)
  wengert_parse_row(${ARGN})
  if(NOT row_FOR OR "${${row_FOR}}")
    set(wengert_dependencies ${wengert_dependencies} ${package} PARENT_SCOPE)
  endif()
endfunction()

macro(wengert_parse_row)
  cmake_parse_arguments(row "SAME_MAJOR" "TARGET;FOR;LIBRARY;GIT;COMMIT;FOLDER" "FIND;DEBIAN;OPTIONS" ${ARGN})
endmacro()

# Sets row_TARGET and the other fields.
macro(wengert_read_row package)
  wengert_parse_row(${wengert_row_${package}})
endmacro()

# Sets `variable` to why the source of `package` cannot be had, or to nothing.
function(wengert_obstacle_to_fetching variable package)
  wengert_read_row(${package})
  string(TOUPPER wengert_${package} upper)
  string(TOLOWER wengert_${package} lower)
  set(${variable} "" PARENT_SCOPE)
  if(FETCHCONTENT_SOURCE_DIR_${upper})
    return()
  endif()
  find_package(Git QUIET)
  execute_process(COMMAND ${GIT_EXECUTABLE} --git-dir=${FETCHCONTENT_BASE_DIR}/${lower}-src/.git rev-parse HEAD
                  OUTPUT_VARIABLE cloned OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(cloned STREQUAL row_COMMIT)
    return()
  elseif(WENGERT_FETCH STREQUAL NONE)
    set(${variable} "WENGERT_FETCH is NONE" PARENT_SCOPE)
  elseif(FETCHCONTENT_FULLY_DISCONNECTED)
    set(${variable} "FETCHCONTENT_FULLY_DISCONNECTED is on" PARENT_SCOPE)
  elseif(NOT Git_FOUND)
    set(${variable} "git is not installed" PARENT_SCOPE)
  else()
    # A failure inside FetchContent would end the run before the other rows were named.
    execute_process(COMMAND ${CMAKE_COMMAND} -E env GIT_TERMINAL_PROMPT=0 ${GIT_EXECUTABLE} ls-remote ${row_GIT} HEAD
                    TIMEOUT 30 RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(NOT status EQUAL 0)
      set(${variable} "${row_GIT} cannot be reached" PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(wengert_report_missing obstacle)
  set(lines "")
  set(debian "")
  foreach(package IN LISTS ARGN)
    wengert_read_row(${package})
    string(APPEND lines "  ${package}")
    if(row_FIND MATCHES "^[0-9.]+")
      string(APPEND lines " ${CMAKE_MATCH_0}")
    endif()
    if(row_FOR)
      string(APPEND lines ", unless you pass -D${row_FOR}=OFF")
    endif()
    string(APPEND lines "\n")
    list(APPEND debian ${row_DEBIAN})
  endforeach()
  list(JOIN debian " " debian)
  message(FATAL_ERROR "Wengert needs these packages, which were not found or are too old:\n${lines}"
                      "Nothing was fetched, because ${obstacle}. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${debian}\n")
endfunction()

# Builds the project in `source` and installs it under a folder, to which it sets `prefix`. As a project of its own, it
# adds no option, target or install rule to the user's.
function(wengert_build_apart package source commit)
  list(TRANSFORM ARGN PREPEND -D OUTPUT_VARIABLE options)
  set(inherited TOOLCHAIN_FILE MAKE_PROGRAM C_COMPILER CXX_COMPILER CXX_FLAGS)
  if(CMAKE_CROSSCOMPILING)
    list(APPEND inherited SYSTEM_NAME SYSTEM_PROCESSOR SYSROOT)
  endif()
  foreach(name IN LISTS inherited)
    if(CMAKE_${name})
      list(APPEND options "-DCMAKE_${name}=${CMAKE_${name}}")
    endif()
  endforeach()
  # Another commit or option gets another folder, so whatever was compiled against the old one is compiled again.
  string(SHA1 hash "${source} ${commit} ${options}")
  string(SUBSTRING ${hash} 0 8 hash)
  set(folder ${PROJECT_BINARY_DIR}/dependencies/${package}-${hash})
  set(prefix ${folder}/prefix PARENT_SCOPE)
  if(EXISTS ${folder}/installed)
    return()
  endif()
  set(configure -S ${source} -B ${folder}/build -G ${CMAKE_GENERATOR} ${options} -DCMAKE_BUILD_TYPE=Release
                -DBUILD_SHARED_LIBS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_POLICY_VERSION_MINIMUM=3.5
                -DCMAKE_INSTALL_PREFIX=${folder}/prefix -DCMAKE_INSTALL_LIBDIR=lib)
  message(STATUS "Building ${package} for Wengert")
  file(REMOVE_RECURSE ${folder})
  set(build --build ${folder}/build --config Release --target install)
  foreach(step configure build)
    # A DESTDIR in the environment is meant for the user's installation.
    execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=DESTDIR ${CMAKE_COMMAND} ${${step}}
                    RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
    if(NOT status EQUAL 0)
      message(NOTICE "${log}")
      message(FATAL_ERROR "Wengert fetched ${package}, but could not ${step} it. Its output is above.")
    endif()
  endforeach()
  file(TOUCH ${folder}/installed)
endfunction()

# Defines the target of `package` from its pinned source, and sets wengert_source_`package`.
function(wengert_fetch package)
  wengert_read_row(${package})
  string(TOLOWER wengert_${package} name)
  message(STATUS "Wengert takes ${package} from source")
  # There is no such SOURCE_SUBDIR, so nothing is added to this build.
  FetchContent_Declare(${name} GIT_REPOSITORY ${row_GIT} GIT_TAG ${row_COMMIT} GIT_SHALLOW ON GIT_SUBMODULES ""
                       SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  set(wengert_source_${package} ${${name}_SOURCE_DIR} PARENT_SCOPE)
  set(source ${${name}_SOURCE_DIR}/${row_FOLDER})
  if(NOT row_LIBRARY)
    add_library(${row_TARGET} INTERFACE IMPORTED)
    target_include_directories(${row_TARGET} INTERFACE ${source})
    return()
  endif()
  wengert_build_apart(${package} ${source} ${row_COMMIT} ${row_OPTIONS} ${roots})
  set(roots ${roots} ${package}_ROOT=${prefix} PARENT_SCOPE)
  add_library(${row_TARGET} STATIC IMPORTED)
  set_target_properties(${row_TARGET} PROPERTIES IMPORTED_LOCATION ${prefix}/lib/lib${row_LIBRARY}.a
                                                 INTERFACE_INCLUDE_DIRECTORIES ${prefix}/include)
endfunction()

# Defines every row's target, and sets wengert_version_PACKAGE if it was found or wengert_source_PACKAGE if fetched.
function(wengert_find_or_fetch)
  set(missing "")
  set(obstacle "")
  foreach(package IN LISTS wengert_dependencies)
    wengert_read_row(${package})
    # A target that the user's project has made already is the one to share.
    if(NOT TARGET ${row_TARGET} AND NOT (row_GIT AND WENGERT_FETCH STREQUAL ALL))
      find_package(${package} ${row_FIND} QUIET)
    endif()
    if(TARGET ${row_TARGET})
      set(wengert_version_${package} ${${package}_VERSION} PARENT_SCOPE)
    else()
      list(APPEND missing ${package})
      if(NOT row_GIT)
        set(obstacle "what only tests and benchmarks need is never fetched")
      endif()
    endif()
  endforeach()
  foreach(package IN LISTS missing)
    if(NOT obstacle)
      wengert_obstacle_to_fetching(obstacle ${package})
    endif()
  endforeach()
  if(obstacle)
    wengert_report_missing("${obstacle}" ${missing})
  endif()
  # Tells each where those before it were built, as libzip needs for zlib.
  set(roots CMAKE_POLICY_DEFAULT_CMP0074=NEW)
  foreach(package IN LISTS missing)
    wengert_fetch(${package})
    set(wengert_source_${package} ${wengert_source_${package}} PARENT_SCOPE)
  endforeach()
endfunction()

# Links `target` with the rows that the library needs. Once installed, it asks for no headers, and finds what was
# fetched in a folder of its own.
function(wengert_link_dependencies target)
  set(packages ${wengert_dependencies})
  list(REVERSE packages)
  foreach(package IN LISTS packages)
    wengert_read_row(${package})
    if(row_FOR)
      continue()
    endif()
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${row_TARGET}>)
    if(NOT row_LIBRARY)
      continue()
    elseif(wengert_source_${package})
      set(installed $<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/wengert/lib${row_LIBRARY}.a)
    else()
      set(installed ${row_TARGET})
    endif()
    target_link_libraries(${target} PRIVATE $<INSTALL_INTERFACE:${installed}>)
  endforeach()
endfunction()
