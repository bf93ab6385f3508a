# Tests link these objects, to reach what the shared library hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(sketchfit_host OBJECT ${sources})
target_include_directories(sketchfit_host PUBLIC .)
# Complex products need no recovery of infinities: the data is checked to be finite.
target_compile_options(sketchfit_host PRIVATE $<$<C_COMPILER_ID:GNU>:-fcx-fortran-rules>)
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
