# Builds with sketchfit, or alone against an installed copy:
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.22)
project(sketchfit_examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(sketchfit REQUIRED OPTIONAL_COMPONENTS fortran mpi)
  enable_testing()
  include(CheckLanguage)
  foreach(language CUDA Fortran)
    check_language(${language})
    if(CMAKE_${language}_COMPILER)
      enable_language(${language})
    endif()
  endforeach()
endif()

# Each checks its own answer. The remaining arguments are for its test.
function(add_example source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sketchfit::sketchfit m)
  add_test(NAME examples.${name} COMMAND ${launcher} $<TARGET_FILE:${name}> ${ARGN})
  set_tests_properties(examples.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS examples)
endfunction()

add_example(voxels.c 20000)
add_example(regression.c)
add_example(diffusion.c)
add_example(spectrum.cpp)
add_example(tomography.c)
add_example(spikes.c)

if(PROJECT_IS_TOP_LEVEL AND CMAKE_CUDA_COMPILER)
  add_example(own_stream.cu)
endif()

if(CMAKE_Fortran_COMPILER AND TARGET sketchfit::fortran)
  add_example(seasons.f90)
  target_link_libraries(seasons PRIVATE sketchfit::fortran)
endif()

if(TARGET sketchfit::mpi)
  find_package(MPI REQUIRED COMPONENTS C)
  set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS})
  add_example(mpi_regression.c)
  target_link_libraries(mpi_regression PRIVATE sketchfit::mpi MPI::MPI_C)
  # Open MPI otherwise refuses containers, where one is root and may have a single core.
  set_property(TEST examples.mpi_regression PROPERTY ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1
               OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
               OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader ASAN_OPTIONS=detect_leaks=0)
endif()
