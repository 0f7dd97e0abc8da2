# Linked as docs/installing.md describes for a small program.
add_executable(small_mlp small_mlp.cc)
wengert_configure(small_mlp)
target_link_libraries(small_mlp PRIVATE wengert)
target_link_options(small_mlp PRIVATE -s LINKER:--gc-sections LINKER:--as-needed)
if(WENGERT_FETCH STREQUAL ALL AND NOT BUILD_SHARED_LIBS)
  target_link_options(small_mlp PRIVATE -static -fuse-ld=gold LINKER:--icf=safe)
else()
  # Debian has fmt and Highway only as shared libraries, to which the C++ runtime in here must not be exported.
  target_link_options(small_mlp PRIVATE -static-libstdc++ -static-libgcc -no-pie LINKER:--exclude-libs,ALL)
endif()

# Never built: measure_footprint.py compiles these itself, and this shows them to clang-tidy and to editors.
add_library(compiled_samples OBJECT EXCLUDE_FROM_ALL scalars.cc training.cc)
target_link_libraries(compiled_samples PRIVATE wengert)
