pkg_check_modules(CUnit REQUIRED IMPORTED_TARGET cunit)
find_package(Threads REQUIRED)
set(SKETCHFIT_DATA "${PROJECT_SOURCE_DIR}/../shared/data" CACHE PATH
    "Public data sets; tests that need them are skipped when they are absent")

# The system's Python comes first, since that is where distributions put NumPy, SciPy and pytest.
find_program(SKETCHFIT_PYTHON python3 HINTS /usr/bin REQUIRED)

add_subdirectory(emulate)

file(GLOB suites CONFIGURE_DEPENDS *_test.c stress/*_test.c)
file(GLOB stress CONFIGURE_DEPENDS stress/*.c)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(sketchfit_test_support OBJECT ${support})
target_include_directories(sketchfit_test_support PUBLIC .)
target_compile_definitions(sketchfit_test_support PUBLIC
  EMULATED_MODULE="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsketchfit-emulated.so"
  FFTW_MODULE="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsketchfit-fftw.so"
  CUDA_MODULE="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsketchfit-cuda.so")
target_link_libraries(sketchfit_test_support PUBLIC sketchfit_host sketchfit_cpu PkgConfig::CUnit
                      Threads::Threads)
# support/starve.c stands between the library and its sources of memory.
foreach(name malloc calloc realloc aligned_alloc strdup free skf_scratch skf_scratch_matrix
        skf_scratch_doubles)
  target_link_options(sketchfit_test_support INTERFACE LINKER:--wrap=${name})
endforeach()
add_executable(sketchfit-tests ${suites} ${stress})
target_link_libraries(sketchfit-tests PRIVATE sketchfit_test_support sketchfit_host sketchfit_cpu)
set_source_files_properties(stream_saved_test.c PROPERTIES COMPILE_DEFINITIONS
                            FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# One suite over every back end: pass_test.c gives cpu.pass, emulated.pass and cuda.pass.
foreach(file ${suites})
  string(REGEX REPLACE ".*/(.*)_test.c" "\\1" suite ${file})
  foreach(backend cpu emulated cuda)
    add_test(NAME ${backend}.${suite} COMMAND sketchfit-tests ${backend} ${suite})
    set_tests_properties(${backend}.${suite} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${backend})
  endforeach()
endforeach()

if(TARGET sketchfit_mpi)
  add_subdirectory(mpi)
endif()
# Never built here: this only tells the linters how to read it.
add_library(sketchfit_fuzz_readers OBJECT EXCLUDE_FROM_ALL fuzz/readers.c)
target_include_directories(sketchfit_fuzz_readers PRIVATE ../include ../cli)

# A test for each file of the folder. The remaining arguments add to its environment.
function(add_pytest_folder folder)
  set(environment ${ARGN}
    SKETCHFIT_PROGRAM=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sketchfit
    SKETCHFIT_DATA=${SKETCHFIT_DATA}
    SKETCHFIT_EMULATED=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsketchfit-emulated.so)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(file ${files})
    string(REGEX REPLACE ".*/test_(.*).py" "\\1" suite ${file})
    add_test(NAME ${folder}.${suite}
             COMMAND ${SKETCHFIT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
    set_tests_properties(${folder}.${suite} PROPERTIES LABELS ${folder} SKIP_RETURN_CODE 77
                         ENVIRONMENT "${environment}")
  endforeach()
  set_property(TEST ${folder}.mpi APPEND PROPERTY LABELS mpi)
endfunction()

if(SKETCHFIT_PROGRAMS)
  add_pytest_folder(cli SKETCHFIT_SANITIZE=${SKETCHFIT_SANITIZE})
endif()
if(TARGET sketchfit-python)
  add_pytest_folder(python PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
if(TARGET sketchfit_fortran)
  add_subdirectory(fortran)
endif()
if(SKETCHFIT_INSTALL AND SKETCHFIT_PROGRAMS AND NOT SKETCHFIT_SANITIZE)
  add_subdirectory(install)
endif()
