set(environment
  PYTHONPATH=${PROJECT_BINARY_DIR}/python
  SKETCHFIT_PROGRAM=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sketchfit
  SKETCHFIT_DATA=${SKETCHFIT_DATA}
  SKETCHFIT_EMULATED=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsketchfit-emulated.so)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(file ${suites})
  string(REGEX REPLACE ".*/test_(.*).py" "\\1" suite ${file})
  add_test(NAME python.${suite}
           COMMAND ${SKETCHFIT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(python.${suite} PROPERTIES LABELS python SKIP_RETURN_CODE 77
                       ENVIRONMENT "${environment}")
endforeach()
set_property(TEST python.mpi APPEND PROPERTY LABELS mpi)
