# Stands in for Wengert, with a table of two rows: the library at ORIGIN, and a header in the same repository.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

include(${CHECKOUT}/cmake/FindOrFetch.cmake)
wengert_dependency(answer TARGET answer::answer DEBIAN libanswer-dev LIBRARY answer OPTIONS OPTION=40
                   GIT ${ORIGIN} COMMIT ${PIN})
wengert_dependency(heading FIND 2.1 TARGET heading::heading DEBIAN libheading-dev FOLDER include
                   GIT ${ORIGIN} COMMIT ${PIN})
wengert_find_or_fetch()

file(CONFIGURE OUTPUT main.cc CONTENT [[
#include <answer.h>
#include <heading.h>
#include <cstdio>
int main() { std::printf("%s %d", heading, answer()); }
]])
add_executable(user ${PROJECT_BINARY_DIR}/main.cc)
wengert_link_dependencies(user)
