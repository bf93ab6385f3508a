# Start-up is slow, so one run of four ranks tries teams of one to four.
file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/host/mpi/*.c)
add_executable(sketchfit-mpi-tests ${sources})
target_link_libraries(sketchfit-mpi-tests PRIVATE sketchfit_test_support sketchfit_host sketchfit_cpu
                      MPI::MPI_C)

foreach(backend cpu emulated cuda)
  add_test(NAME mpi.${backend} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launch 4
           $<TARGET_FILE:sketchfit-mpi-tests> ${backend})
  set_tests_properties(mpi.${backend} PROPERTIES LABELS mpi SKIP_RETURN_CODE 77 PROCESSORS 2)
endforeach()
