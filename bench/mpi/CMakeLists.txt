add_executable(sketchfit-bench-mpi main.c peers.c traffic.c)
target_link_libraries(sketchfit-bench-mpi PRIVATE sketchfit_mpi sketchfit_lapack MPI::MPI_C)
