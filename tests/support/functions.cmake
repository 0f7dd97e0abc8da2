# wengert_configure_test(target [LIBRARIES ...] [INCLUDES ...] [DEFINITIONS ...])
# INCLUDES are folders of the checkout.
function(wengert_configure_test target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "LIBRARIES;INCLUDES;DEFINITIONS")
  wengert_configure(${target})
  foreach(folder src tests ${given_INCLUDES})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${folder})
  endforeach()
  target_link_libraries(${target} PRIVATE wengert fmt::fmt ${given_LIBRARIES})
  target_compile_definitions(${target} PRIVATE ${given_DEFINITIONS})
  # Tests spend their time in the library, so they are built for a short wait.
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# wengert_test_program(folder [NAME name] [SOURCES ...] [WITHOUT ...] [options of wengert_configure_test])
# Adds the GoogleTest program test_<name>, from the folder's files and SOURCES, and its test. NAME defaults to the folder.
function(wengert_test_program folder)
  cmake_parse_arguments(PARSE_ARGV 1 given "" NAME "SOURCES;WITHOUT;LIBRARIES;INCLUDES;DEFINITIONS")
  if(NOT given_NAME)
    set(given_NAME ${folder})
  endif()
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cc)
  list(REMOVE_ITEM sources ${given_WITHOUT})
  add_executable(test_${given_NAME} ${sources} ${given_SOURCES})
  wengert_configure_test(test_${given_NAME} LIBRARIES hwy::hwy GTest::gmock GTest::gtest_main ${given_LIBRARIES}
                         INCLUDES ${given_INCLUDES} DEFINITIONS ${given_DEFINITIONS})
  add_test(NAME ${given_NAME} COMMAND test_${given_NAME} --gtest_brief=1)
endfunction()

# wengert_test_selection(label program[=filter]...)
# Gives the programs' tests the label by which a preset picks them, and adds the target <label>_tests that builds them.
# With a GoogleTest filter, the label goes to a test of that part, which only WENGERT_TEST_PARTS adds: others run the whole.
function(wengert_test_selection label)
  add_custom_target(${label}_tests)
  foreach(entry IN LISTS ARGN)
    string(REPLACE "=" ";" filter ${entry})
    list(POP_FRONT filter program)
    add_dependencies(${label}_tests test_${program})
    if(NOT filter)
      set_property(TEST ${program} APPEND PROPERTY LABELS ${label})
    elseif(WENGERT_TEST_PARTS)
      add_test(NAME ${program}_${label} COMMAND test_${program} --gtest_brief=1 --gtest_filter=${filter})
      set_tests_properties(${program}_${label} PROPERTIES LABELS ${label} FAIL_REGULAR_EXPRESSION " 0 tests from")
    endif()
  endforeach()
endfunction()

# wengert_writer(source [options of wengert_configure_test])
# Adds a program, named as its file, that writes what a Python script then checks.
function(wengert_writer source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  wengert_configure_test(${name} ${ARGN})
endfunction()

# Gives `source` of the test `program` the `definition` by which it finds `example`, or leaves it out with the examples.
function(wengert_test_uses_example program source example definition)
  if(TARGET ${example})
    add_dependencies(test_${program} ${example})
    target_compile_definitions(test_${program} PRIVATE ${definition})
  else()
    set_source_files_properties(${program}/${source} PROPERTIES HEADER_FILE_ONLY ON)
  endif()
endfunction()

# wengert_example_test(example expected command...)
# Passes if the command prints what is `expected`. Does nothing if the examples are not built.
function(wengert_example_test example expected)
  if(TARGET ${example})
    add_test(NAME ${example} COMMAND ${ARGN})
    # With an expression to pass, CTest ignores the exit status.
    set_tests_properties(${example} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}"
                                               FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error|error: ")
  endif()
endfunction()

# wengert_refusal_test(name source definition expected [compiler option...])
# Passes if the compiler rejects `source` with `definition`, and says what is `expected`.
function(wengert_refusal_test name source definition expected)
  add_test(NAME ${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include ${ARGN}
                                -D${definition} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}" LABELS refusal)
endfunction()
