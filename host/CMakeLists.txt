# Tests link these objects, to reach what the shared library hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/host/mpi/")
add_library(sketchfit_host OBJECT ${sources})
target_include_directories(sketchfit_host PUBLIC .)
target_compile_definitions(sketchfit_host PRIVATE SKF_VERSION="${PROJECT_VERSION}"
                           SKF_CUDA_MODULE_NAME="libsketchfit-cuda.so")
target_link_libraries(sketchfit_host PUBLIC sketchfit_common sketchfit_lapack OpenMP::OpenMP_C
                      ${CMAKE_DL_LIBS})

add_library(sketchfit SHARED)
add_library(sketchfit::sketchfit ALIAS sketchfit)
target_link_libraries(sketchfit PRIVATE sketchfit_host sketchfit_cpu)
target_include_directories(sketchfit PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(sketchfit PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
