# Install rules, in the components runtime, programs, benchmark and development. Every path in the
# installed tree is relative, so it can be moved.
include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/sketchfit)

# Drops those that this build does not have.
function(built_targets result)
  set(found "")
  foreach(target ${ARGN})
    if(TARGET ${target})
      list(APPEND found ${target})
    endif()
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

built_targets(libraries sketchfit sketchfit_static sketchfit_static_cuda sketchfit_mpi
              sketchfit_fortran)
built_targets(modules sketchfit-cuda sketchfit-fftw)
built_targets(programs sketchfit_cli)
built_targets(benchmarks sketchfit-bench sketchfit-bench-cuda)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(target ${libraries} ${modules} ${programs} ${benchmarks})
  get_target_property(type ${target} TYPE)
  set(run_path $ORIGIN)
  if(type STREQUAL EXECUTABLE)
    set(run_path $ORIGIN/${bin_to_lib})
  endif()
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${run_path})
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()

install(TARGETS ${libraries} EXPORT sketchfit
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${modules} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
install(TARGETS ${programs} COMPONENT programs)
install(TARGETS ${benchmarks} RUNTIME COMPONENT benchmark
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT benchmark)
install(DIRECTORY include/sketchfit TYPE INCLUDE COMPONENT development)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC COMPONENT development)
install(DIRECTORY docs examples TYPE DOC COMPONENT development)

# A compiled module suits only the compiler that made it, so the sources go too.
install(DIRECTORY bindings/fortran DESTINATION ${CMAKE_INSTALL_DATADIR}/sketchfit
        COMPONENT development)
if(TARGET sketchfit_fortran)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/bindings/fortran/modules/ TYPE INCLUDE COMPONENT development)
endif()

install(EXPORT sketchfit NAMESPACE sketchfit:: FILE sketchfit-targets.cmake
        DESTINATION ${package_directory} COMPONENT development)
configure_package_config_file(cmake/sketchfit-config.cmake.in sketchfit-config.cmake
                              INSTALL_DESTINATION ${package_directory})
write_basic_package_version_file(sketchfit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sketchfit-config.cmake
              ${PROJECT_BINARY_DIR}/sketchfit-config-version.cmake
        DESTINATION ${package_directory} COMPONENT development)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(install_pkg_config name description requires private_flags)
  configure_file(cmake/package.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT development)
endfunction()
list(JOIN SKETCHFIT_LINK_FLAGS " " link_flags)
install_pkg_config(sketchfit "${PROJECT_DESCRIPTION}" "" "${link_flags}")
if(TARGET sketchfit_mpi)
  install_pkg_config(sketchfit-mpi "sketchfit across MPI ranks" sketchfit "")
endif()
if(TARGET sketchfit_fortran)
  install_pkg_config(sketchfit-fortran "sketchfit's Fortran module" sketchfit "")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
