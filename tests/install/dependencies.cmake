# What happens when dependencies are missing: they are fetched from local stand-ins, or all named at once.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)
set(configure ${CMAKE_COMMAND} -G ${generator} -DCMAKE_CXX_COMPILER=${compiler})

# Wengert's own table.
set(absent fmt hwy ZLIB libzip xxHash dlpack Eigen3 nlohmann_json CLI11 GTest)
list(TRANSFORM absent REPLACE ".+" "-DCMAKE_DISABLE_FIND_PACKAGE_\\0=ON")
set(wengert ${configure} -S ${checkout} -B ${work}/wengert -DWENGERT_CUDA=OFF -DWENGERT_FETCH=NONE ${absent})
set(command "apt-get install libfmt-dev libhwy-dev zlib1g-dev libzip-dev libxxhash-dev libdlpack-dev libeigen3-dev")
try(${wengert})
expect("${output}" "CMake Error" "GTest, unless you pass -DWENGERT_BUILD_TESTS=OFF"
       "${command} nlohmann-json3-dev libcli11-dev libgtest-dev libgmock-dev Call")
try(${wengert} -DWENGERT_BUILD_TESTS=OFF -DWENGERT_BUILD_EXAMPLES=OFF)
expect("${output}" "because WENGERT_FETCH is NONE" "${command} nlohmann-json3-dev Call")
try(${wengert} -DWENGERT_FETCH=OFF)
expect("${output}" "must be MISSING, ALL or NONE")

# A repository that has moved on since the release that is pinned.
set(origin ${work}/answer)
file(COPY ${here}/stand_ins/answer DESTINATION ${work})
file(WRITE ${origin}/include/heading.h "const char* heading = \"The answer is\";\n")
file(WRITE ${origin}/revision.txt 2)
make_repository(${origin})
run(git -C ${origin} -c tag.gpgsign=false tag v1)
set(user ${configure} -S ${here}/stand_ins/user -B ${work}/user -DCHECKOUT=${checkout} -DPIN=${commit})
file(WRITE ${origin}/revision.txt 3)
make_repository(${origin})

set(both_named "answer heading 2.1 Nothing" "apt-get install libanswer-dev libheading-dev")
try(${user} -DORIGIN=file://${work}/nowhere)
expect("${output}" ${both_named} "nowhere cannot be reached")
try(${user} -DORIGIN=file://${origin} -DFETCHCONTENT_FULLY_DISCONNECTED=ON)
expect("${output}" ${both_named} "FETCHCONTENT_FULLY_DISCONNECTED is on")

function(expect_answer expected)
  run(${user} -DFETCHCONTENT_FULLY_DISCONNECTED=OFF ${ARGN})
  run(${CMAKE_COMMAND} --build ${work}/user)
  run(${work}/user/user)
  expect("${output}" "^The answer is ${expected}$")
endfunction()
expect_answer(42)
# A new pin takes effect in a build that has the old one.
expect_answer(43 -DPIN=${commit})
# What has been fetched needs no network again, and no second build.
file(REMOVE_RECURSE ${origin})
run(${CMAKE_COMMAND} ${work}/user)
expect_no("${output}" "Building answer")

file(REMOVE_RECURSE ${work})
