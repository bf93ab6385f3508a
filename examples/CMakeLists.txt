# Builds with sketchfit, or alone against an installed copy.
cmake_minimum_required(VERSION 3.22)
project(sketchfit_examples LANGUAGES C)
if(PROJECT_IS_TOP_LEVEL)
  find_package(sketchfit REQUIRED)
  enable_testing()
endif()

add_executable(voxels voxels.c)
target_link_libraries(voxels PRIVATE sketchfit::sketchfit m)
add_test(NAME examples.voxels COMMAND voxels 20000)
