# The samples of the README, the manual and the headers, taken from them at each build.
find_package(Python3 3.10 REQUIRED)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(OUTPUT samples.cc programs.cc
                   COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_samples.py ${CMAKE_CURRENT_BINARY_DIR}
                   DEPENDS ${pages} ${headers} headers.md pages.py write_samples.py)

# Not under the project's warnings, nor clang-tidy: a sample shows a value and leaves it unused.
add_library(doc_samples OBJECT samples.cc programs.cc)
target_compile_options(doc_samples PRIVATE -O0)
target_include_directories(doc_samples PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(doc_samples PRIVATE wengert wengert::mpi dlpack::dlpack Eigen3::Eigen)
set_target_properties(doc_samples PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(test_docs given.cc)
wengert_configure_test(test_docs)
target_link_libraries(test_docs PRIVATE doc_samples)
add_test(NAME docs COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/check_pages.py $<TARGET_FILE:test_docs>)
