# The one part that is written on the library's internals.
add_library(bench_peak STATIC peak.cc internals.cc)
wengert_configure(bench_peak)
target_include_directories(bench_peak PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_peak PRIVATE wengert hwy::hwy)

# Objects, since a linker would drop workloads from an archive: nothing refers to them by name.
wengert_sources(sources workloads)
add_library(workloads OBJECT ${sources})
wengert_configure(workloads)
target_include_directories(workloads PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(workloads PUBLIC wengert)

add_library(worker OBJECT worker.cc)
wengert_configure(worker)
target_link_libraries(worker PUBLIC wengert bench_peak nlohmann_json::nlohmann_json)

add_executable(bench_workloads)
target_link_libraries(bench_workloads PRIVATE workloads worker)

add_executable(bench_ranks ranks.cc)
wengert_configure(bench_ranks)
target_link_libraries(bench_ranks PRIVATE workloads worker wengert::mpi)
add_dependencies(bench_ranks bench_workloads)

# The peers' processes load these.
foreach(shim mkl_vendor hide_avx512)
  add_library(${shim} MODULE peers/${shim}.cc)
  wengert_configure(${shim})
  add_dependencies(bench_workloads ${shim})
endforeach()

foreach(suite derivatives inference graphs)
  wengert_sources(sources ${suite})
  add_executable(bench_${suite} ${sources})
  wengert_configure(bench_${suite})
  target_link_libraries(bench_${suite} PRIVATE worker)
  add_dependencies(bench_${suite} mkl_vendor hide_avx512)
endforeach()
target_include_directories(bench_inference PRIVATE ${PROJECT_SOURCE_DIR}/examples)

wengert_sources(sources overhead)
add_executable(bench_overhead ${sources})
wengert_configure(bench_overhead)
target_link_libraries(bench_overhead PRIVATE workloads benchmark::benchmark)

add_executable(bench_embedding embedding/main.cc overhead/allocations.cc)
wengert_configure(bench_embedding)
target_include_directories(bench_embedding PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_embedding PRIVATE wengert)

add_executable(bench_checkpoint checkpoint.cc)
wengert_configure(bench_checkpoint)
target_link_libraries(bench_checkpoint PRIVATE wengert)

add_executable(bench_saved_graphs saved_graphs.cc)
wengert_configure(bench_saved_graphs)
target_link_libraries(bench_saved_graphs PRIVATE wengert)

add_executable(bench_files files/main.cc)
wengert_configure(bench_files)
target_link_libraries(bench_files PRIVATE wengert)

add_executable(bench_training training/main.cc)
wengert_configure(bench_training)
target_link_libraries(bench_training PRIVATE workloads benchmark::benchmark)

add_subdirectory(ops)

if(WENGERT_ADEPT_PREFIX AND WENGERT_CPPAD_PREFIX)
  add_subdirectory(scalar)
endif()
if(WENGERT_MKL_PREFIX AND WENGERT_ONEDNN_PREFIX)
  add_subdirectory(matmul)
endif()
