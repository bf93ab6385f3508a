# A library of its own, so that the core never links MPI.
add_library(sketchfit_mpi SHARED context.c reducer.c)
add_library(sketchfit::mpi ALIAS sketchfit_mpi)
target_link_libraries(sketchfit_mpi PUBLIC sketchfit PRIVATE MPI::MPI_C)
set_target_properties(sketchfit_mpi PROPERTIES OUTPUT_NAME sketchfit-mpi EXPORT_NAME mpi
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
