function(wengert_example name)
  add_executable(${name} ${name}.cc ${ARGN})
  wengert_configure(${name})
  target_link_libraries(${name} PRIVATE wengert::wengert fmt::fmt CLI11::CLI11)
  # Its time is spent in the library, and optimising CLI11 would only delay the first run.
  target_compile_options(${name} PRIVATE -O0)
endfunction()

wengert_example(train_images image_folder.cc)
target_link_libraries(train_images PRIVATE wengert::mpi)
wengert_example(burgers cole_hopf.cc)
wengert_example(symbolic)

add_library(example_command STATIC command.cc)
wengert_configure(example_command)
target_link_libraries(example_command PRIVATE wengert::wengert fmt::fmt CLI11::CLI11)
target_compile_options(example_command PRIVATE -O0)

add_custom_target(model_examples)
foreach(name char_gpt char_gru pretrained_gpt finetune_resnet nnue controller)
  wengert_example(${name})
  target_link_libraries(${name} PRIVATE example_command)
  add_dependencies(model_examples ${name})
endforeach()
target_sources(finetune_resnet PRIVATE image_folder.cc)
target_link_libraries(pretrained_gpt PRIVATE nlohmann_json::nlohmann_json)
# It times calls of a microsecond, in which its own code counts.
target_compile_options(nnue PRIVATE -O2)

wengert_example(configured_graph)
target_link_libraries(configured_graph PRIVATE example_command nlohmann_json::nlohmann_json)

wengert_example(implicit_solver)
target_link_libraries(implicit_solver PRIVATE example_command)

wengert_example(monte_carlo)
target_link_libraries(monte_carlo PRIVATE example_command)
