include(support/functions.cmake)

# What several programs share.

add_library(identities STATIC support/identities.cc)
wengert_configure_test(identities)

wengert_sources(rows cases/table)
add_library(case_table STATIC ${rows})
wengert_configure_test(case_table)
target_link_libraries(case_table PUBLIC identities)

add_library(training_support STATIC training/support.cc)
wengert_configure_test(training_support LIBRARIES GTest::gmock ZLIB::ZLIB)

# Each folder is one test program.

foreach(folder base instructions loops products windows tensor operations transform solvers debugging layers)
  wengert_test_program(${folder})
endforeach()

wengert_test_program(bridge LIBRARIES Eigen3::Eigen)
wengert_test_program(cases LIBRARIES case_table DEFINITIONS WENGERT_HEADERS="${PROJECT_SOURCE_DIR}/include/wengert")
wengert_test_program(compiler LIBRARIES identities rapidcheck)
wengert_test_program(control SOURCES ${PROJECT_SOURCE_DIR}/bench/overhead/allocations.cc INCLUDES bench examples)
wengert_test_program(embedding LIBRARIES training_support Eigen3::Eigen INCLUDES bench)
wengert_test_program(files LIBRARIES training_support dlpack::dlpack ZLIB::ZLIB
                     DEFINITIONS KEPT_FILES="${CMAKE_CURRENT_SOURCE_DIR}/files/kept")
wengert_test_program(fuzz LIBRARIES ZLIB::ZLIB)
wengert_test_program(gradbench LIBRARIES gradbench_tool)
wengert_test_program(graphs LIBRARIES case_table training_support
                     DEFINITIONS KEPT_GRAPHS="${CMAKE_CURRENT_SOURCE_DIR}/graphs/kept")
wengert_test_program(scalar LIBRARIES Boost::headers Eigen3::Eigen INCLUDES examples)

wengert_test_program(threads LIBRARIES training_support)

if(NOT BUILD_SHARED_LIBS)
  add_library(embedded_plugin MODULE embedding/plugin/plugin.cc)
  wengert_configure_test(embedded_plugin)
  target_link_options(embedded_plugin PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/embedding/plugin/exports.map)
  add_dependencies(test_embedding embedded_plugin)
  target_compile_definitions(test_embedding PRIVATE PLUGIN="$<TARGET_FILE:embedded_plugin>")
endif()

wengert_test_program(models LIBRARIES training_support)
wengert_test_uses_example(models examples_test.cc model_examples EXAMPLES_FOLDER="$<TARGET_FILE_DIR:nnue>")

wengert_test_program(training WITHOUT training/support.cc LIBRARIES training_support ZLIB::ZLIB)
wengert_test_uses_example(training example_test.cc train_images TRAIN_IMAGES="$<TARGET_FILE:train_images>")

if(WENGERT_HAS_MPI)
  # Open MPI's options. It frees little when it ends, so leaks are looked for in the run without it.
  set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none -x LSAN_OPTIONS=detect_leaks=0)
  list(JOIN mpirun " " mpirun_line)
  target_compile_definitions(test_training PRIVATE MPIRUN="${mpirun_line}")
endif()
add_subdirectory(distributed)

if(WENGERT_CUDA_INCLUDE_DIRS)
  wengert_test_program(cuda SOURCES instructions/cases.cc loops/loops.cc
                       DEFINITIONS DRIVER_STUB="${CUDA_cuda_driver_LIBRARY}")
  # A program of its own, since the table and instructions/cases.cc each have a Case.
  wengert_test_program(cuda/table NAME cuda_table SOURCES cuda/planning.cc LIBRARIES case_table)
  foreach(target test_cuda test_cuda_table)
    target_include_directories(${target} SYSTEM PRIVATE ${WENGERT_CUDA_INCLUDE_DIRS})
  endforeach()
  set_tests_properties(cuda cuda_table PROPERTIES ENVIRONMENT WENGERT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endif()

# What the presets `threads` and `aarch64` run.

wengert_test_selection(threaded base threads "transform=*Thread*:Tiling.*" "control=*Thread*:SplitScan.*" "training=Prefetch.*"
                       "scalar=*Thread*:*AwayFromItsTape")
add_dependencies(threaded_tests wengert_mpi) # The tests of installing need it.
# qemu cannot follow a program that starts itself anew, as MaxIsa does, or that starts threads after a fork.
wengert_test_selection(kernel instructions loops products windows "base=-MaxIsa.*:*Fork*" "training=Training.*")

# Code that must not compile.

wengert_refusal_test(refuses_copies_as_destinations embedding/refused/copies.cc NDEBUG "error[^\n]*std::tie")
wengert_refusal_test(refuses_truncation scalar/refused/truncation.cc NDEBUG "error[^\n]*constructor from double")
wengert_refusal_test(refuses_plain_function scalar/refused/plain_function.cc NDEBUG "error[^\n]*in place of double")
wengert_refusal_test(refuses_eigen_solvers scalar/refused/eigen_solvers.cc NDEBUG
                     "Eigen's SparseQR.*Eigen's iterative.*(rotations,.*pruned|pruned.*rotations,)" -I$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)
include(layers/mismatches.cmake)
include(transform/refusals.cmake)

# Examples that are judged by what they print.

wengert_example_test(monte_carlo "finite difference [0-9.]+e-(0[7-9]|1)" monte_carlo --paths 1000)
wengert_example_test(controller "upright to within" controller)
# The loss starts near 1, and must end below 0.1.
wengert_example_test(burgers "loss [0-9.]+e-0[2-9].*relative L2 error [0-9]"
                     sh -c "$0 --device \${WENGERT_TEST_DEVICE:-cpu} --points 256 --rounds 1 --iterations 200"
                     $<TARGET_FILE:burgers>)
# The second run goes on from the first one's 470 steps.
wengert_example_test(configured_graph "step 517: [^\n]*accuracy (0.9[5-9]|1.0)"
                     sh -c "$0 --config $1 --save spirals.graph && $0 --load spirals.graph --epochs 1"
                     $<TARGET_FILE:configured_graph> ${PROJECT_SOURCE_DIR}/examples/spirals.json)

# Our side of the comparisons with PyTorch and TensorBoard.

wengert_writer(pytorch/write_cases.cc LIBRARIES case_table)
wengert_writer(pytorch/write_layers.cc)
wengert_writer(pytorch/write_training.cc)
wengert_writer(tensorboard/write_events.cc)
add_library(exchange_files MODULE pytorch/exchange_files.cc)
wengert_configure_test(exchange_files)

add_subdirectory(docs)

if(WENGERT_INSTALL)
  add_subdirectory(install)
endif()
