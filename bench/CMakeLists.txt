file(GLOB sources CONFIGURE_DEPENDS *.c devices/*.c output/*.c sampling/*.c)
add_executable(sketchfit-bench ${sources})
target_include_directories(sketchfit-bench PRIVATE .)
target_include_directories(sketchfit-bench SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(sketchfit-bench PRIVATE sketchfit sketchfit_lapack PkgConfig::Jansson
                      OpenMP::OpenMP_C ${CMAKE_DL_LIBS})

if(TARGET sketchfit_mpi)
  add_subdirectory(mpi)
endif()

# The GPU's peers and generators, loaded only when a GPU is measured.
if(SKETCHFIT_HAS_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS devices/cuda/*.cpp devices/cuda/*.cu)
  add_library(sketchfit-bench-cuda MODULE ${sources})
  set_target_properties(sketchfit-bench-cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                        CXX_EXTENSIONS OFF)
  target_include_directories(sketchfit-bench-cuda PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(sketchfit-bench-cuda PRIVATE CUDA::cudart_static CUDA::cublas
                        CUDA::cusolver CUDA::cusparse)
  target_link_options(sketchfit-bench-cuda PRIVATE LINKER:--no-undefined)
  add_dependencies(sketchfit-bench sketchfit-bench-cuda)

  set(SKETCHFIT_MATHDX "" CACHE PATH
      "The folder of libmathdx, with include/ and lib/: adds cuSolverDx to the benchmark")
  if(SKETCHFIT_MATHDX)
    find_library(MATHDX_LIBRARY NAMES mathdx libmathdx.so.0 PATHS ${SKETCHFIT_MATHDX}/lib
                 NO_DEFAULT_PATH NO_CACHE REQUIRED)
    find_library(JITLINK_LIBRARY nvJitLink HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
    target_sources(sketchfit-bench-cuda PRIVATE devices/cuda/dx/build.cpp devices/cuda/dx/solve.cpp)
    target_compile_definitions(sketchfit-bench-cuda PRIVATE BENCH_HAS_MATHDX)
    target_include_directories(sketchfit-bench-cuda SYSTEM PRIVATE ${SKETCHFIT_MATHDX}/include)
    target_link_libraries(sketchfit-bench-cuda PRIVATE ${MATHDX_LIBRARY} ${JITLINK_LIBRARY}
                          CUDA::nvrtc)
  endif()
endif()
