# Static, so that no shared library of ours exports a compiler's names for module procedures. With
# another compiler than the one that built sketchfit, add this folder to your own project.
add_library(sketchfit_fortran STATIC sketchfit_types.f90 sketchfit_c.f90 sketchfit_shapes.f90
            sketchfit_views.f90 sketchfit.F90 sketchfit_mpi.f90)
if(NOT TARGET sketchfit::fortran)
  add_library(sketchfit::fortran ALIAS sketchfit_fortran)
endif()
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(sketchfit_fortran PROPERTIES OUTPUT_NAME sketchfit-fortran EXPORT_NAME fortran
                      Fortran_MODULE_DIRECTORY ${modules})
target_include_directories(sketchfit_fortran PUBLIC $<BUILD_INTERFACE:${modules}>)
target_link_libraries(sketchfit_fortran PUBLIC sketchfit::sketchfit)
