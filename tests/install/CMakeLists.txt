add_test(NAME install COMMAND ${SKETCHFIT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/test_install.py)
set_tests_properties(install PROPERTIES LABELS install COST 60
                     ENVIRONMENT SKETCHFIT_BUILD=${PROJECT_BINARY_DIR})
