# Lays out an importable package in python/ of the build tree. Its sources are links, so an edit
# needs no build.
if(SKBUILD)
  set(SKETCHFIT_PYTHON ${Python_EXECUTABLE})
else()
  find_program(SKETCHFIT_PYTHON python3 HINTS /usr/bin REQUIRED)
endif()

set(package ${PROJECT_BINARY_DIR}/python/sketchfit)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sketchfit sketchfit/*.py)
foreach(name ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sketchfit/${name} ${package}/${name} SYMBOLIC)
endforeach()

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/sketchfit/*.h)
add_custom_command(OUTPUT ${package}/_declarations.py
  COMMAND ${SKETCHFIT_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/declare.py
          ${PROJECT_SOURCE_DIR}/include/sketchfit ${package}/_declarations.py
  DEPENDS declare.py ${headers} VERBATIM)
add_custom_target(sketchfit-python ALL DEPENDS ${package}/_declarations.py)
add_dependencies(sketchfit-python sketchfit)

if(SKBUILD)
  install(FILES ${package}/_declarations.py DESTINATION ${SKBUILD_PLATLIB_DIR}/sketchfit
          COMPONENT python)
  add_custom_target(sketchfit-wheel)
  foreach(target sketchfit-python sketchfit_cli sketchfit_mpi sketchfit-cuda sketchfit-fftw)
    if(TARGET ${target})
      add_dependencies(sketchfit-wheel ${target})
    endif()
  endforeach()
  # A wheel holds no links, so each library gets one name.
  foreach(target sketchfit sketchfit_mpi)
    if(TARGET ${target})
      set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
    endif()
  endforeach()
endif()
