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
