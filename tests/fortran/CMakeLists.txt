add_executable(sketchfit-fortran-tests solves.F90)
target_link_libraries(sketchfit-fortran-tests PRIVATE sketchfit::fortran)
target_compile_options(sketchfit-fortran-tests PRIVATE -O0 -fcheck=bounds -Wno-conversion)
add_test(NAME fortran.solves COMMAND sketchfit-fortran-tests)
add_test(NAME fortran.mirrors COMMAND ${SKETCHFIT_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/mirrors.py
         ${CMAKE_C_COMPILER} ${CMAKE_Fortran_COMPILER})
set_tests_properties(fortran.solves fortran.mirrors PROPERTIES LABELS fortran)

add_executable(sketchfit-fortran-device device.f90)
add_dependencies(sketchfit-fortran-device sketchfit-emulated)
target_link_libraries(sketchfit-fortran-device PRIVATE sketchfit::fortran
                      $<TARGET_FILE:sketchfit-emulated>)
add_test(NAME fortran.device COMMAND sketchfit-fortran-device)
set_tests_properties(fortran.device PROPERTIES LABELS fortran
                     ENVIRONMENT SKETCHFIT_CUDA_MODULE=$<TARGET_FILE:sketchfit-emulated>)

if(TARGET sketchfit_mpi)
  find_package(MPI COMPONENTS Fortran)
endif()
if(TARGET sketchfit_mpi AND MPI_Fortran_HAVE_F08_MODULE)
  add_executable(sketchfit-fortran-ranks ranks.f90)
  target_link_libraries(sketchfit-fortran-ranks PRIVATE sketchfit::fortran sketchfit::mpi
                        MPI::MPI_Fortran)
  add_test(NAME fortran.ranks COMMAND ${PROJECT_SOURCE_DIR}/tests/mpi/launch 2
           $<TARGET_FILE:sketchfit-fortran-ranks>)
  set_tests_properties(fortran.ranks PROPERTIES LABELS fortran)
endif()
