file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(sketchfit_cpu STATIC ${sources})
target_link_libraries(sketchfit_cpu PUBLIC sketchfit_common sketchfit_lapack OpenMP::OpenMP_C)
