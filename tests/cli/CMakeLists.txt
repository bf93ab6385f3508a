set(environment
  SKETCHFIT_PROGRAM=$<TARGET_FILE:sketchfit_cli>
  SKETCHFIT_DATA=${SKETCHFIT_DATA}
  SKETCHFIT_EMULATED=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsketchfit-emulated.so
  SKETCHFIT_SANITIZE=${SKETCHFIT_SANITIZE})

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(file ${suites})
  string(REGEX REPLACE ".*/test_(.*).py" "\\1" suite ${file})
  add_test(NAME cli.${suite}
           COMMAND ${SKETCHFIT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(cli.${suite} PROPERTIES LABELS cli SKIP_RETURN_CODE 77
                       ENVIRONMENT "${environment}")
endforeach()
set_property(TEST cli.mpi APPEND PROPERTY LABELS mpi)
