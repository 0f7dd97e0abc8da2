# Stands in for a dependency's repository: a library whose one function returns the sum of an option and a file.
cmake_minimum_required(VERSION 3.22)
project(answer LANGUAGES CXX)

file(READ revision.txt revision)
file(CONFIGURE OUTPUT answer.cc CONTENT "int answer() { return ${OPTION} + ${revision}; }\n")
add_library(answer ${PROJECT_BINARY_DIR}/answer.cc)
install(TARGETS answer)
file(CONFIGURE OUTPUT answer.h CONTENT "int answer();\n")
install(FILES ${PROJECT_BINARY_DIR}/answer.h TYPE INCLUDE)
