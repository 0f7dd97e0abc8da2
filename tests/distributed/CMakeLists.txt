add_executable(test_distributed main.cc collectives_test.cc training_test.cc)
wengert_configure_test(test_distributed LIBRARIES wengert::mpi training_support GTest::gmock)
add_test(NAME distributed_alone COMMAND test_distributed --gtest_brief=1 1)

add_executable(mishaps mishaps.cc)
wengert_configure_test(mishaps LIBRARIES wengert::mpi)
add_test(NAME distributed_needs_a_launcher COMMAND ${CMAKE_COMMAND} -E env SLURM_STEP_NUM_TASKS=2 $<TARGET_FILE:mishaps> none)
set_tests_properties(distributed_needs_a_launcher PROPERTIES PASS_REGULAR_EXPRESSION "--mpi=pmix")

if(NOT WENGERT_HAS_MPI)
  return()
endif()

# What a machine without MPI builds.
add_executable(mishaps_without_mpi mishaps.cc ${PROJECT_SOURCE_DIR}/src/mpi/absent.cc)
wengert_configure_test(mishaps_without_mpi)
add_test(NAME distributed_without_mpi COMMAND mishaps_without_mpi none)
add_test(NAME distributed_needs_mpi COMMAND ${mpirun} -n 2 $<TARGET_FILE:mishaps_without_mpi> none)
set_tests_properties(distributed_needs_mpi PROPERTIES PASS_REGULAR_EXPRESSION "built without MPI")

foreach(ranks 2 3)
  add_test(NAME distributed_${ranks} COMMAND ${mpirun} -n ${ranks} $<TARGET_FILE:test_distributed> --gtest_brief=1 ${ranks})
  set_tests_properties(distributed_${ranks} PROPERTIES TIMEOUT 300 PROCESSORS ${ranks})
endforeach()

function(wengert_mishap_test mishap cause)
  set(command ${mpirun} -n 3 $<TARGET_FILE:mishaps> ${mishap})
  add_test(NAME distributed_rank_${mishap} COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${command}" "-DCAUSE=${cause}"
                                                   -P ${CMAKE_CURRENT_SOURCE_DIR}/mishaps.cmake)
endfunction()

wengert_mishap_test(throws "index 7 is out of range")
wengert_mishap_test(throws_beside_long_work "index 7 is out of range")
wengert_mishap_test(lets_escape "nobody catches this")
wengert_mishap_test(is_killed "rank 1 .* signal 9")
wengert_mishap_test(returns_early "rank 1 has finished, while rank [02] waits for it in all_reduce of f32.100000")
wengert_mishap_test(sends_less "out of step: .*all_reduce of f32.5.")
wengert_mishap_test(sends_more "out of step: .*all_reduce of f32.200000.")
wengert_mishap_test(sends_another_shape "out of step: .*one of other shapes")
wengert_mishap_test(throws_when_compiled "index 7 is out of range")
wengert_mishap_test(broadcasts "out of step: .*broadcast of f32.100000. from rank 1")
