find_package(ZLIB REQUIRED)
pkg_check_modules(Spng REQUIRED IMPORTED_TARGET spng)
pkg_check_modules(Utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
find_library(LIBCSV_LIBRARY csv REQUIRED)
find_path(LIBCSV_INCLUDE_DIR csv.h REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp ../base/*.c)
add_executable(sketchfit_cli ${sources})
set_target_properties(sketchfit_cli PROPERTIES OUTPUT_NAME sketchfit)
target_include_directories(sketchfit_cli PRIVATE . ../base)
target_include_directories(sketchfit_cli SYSTEM PRIVATE ${LIBCSV_INCLUDE_DIR}
                           ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(sketchfit_cli PRIVATE sketchfit ${LIBCSV_LIBRARY} PkgConfig::Jansson
                      PkgConfig::Spng PkgConfig::Utf8proc ZLIB::ZLIB OpenMP::OpenMP_C m)

# The manual page comes from the program's own help. A sanitizer build needs none.
if(NOT CMAKE_CROSSCOMPILING AND NOT SKETCHFIT_SANITIZE)
  include(GNUInstallDirs)
  set(page ${PROJECT_BINARY_DIR}/sketchfit.1)
  add_custom_command(TARGET sketchfit_cli POST_BUILD COMMAND sketchfit_cli --manual > ${page}
                     BYPRODUCTS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT programs)
endif()

# Loaded at run time, so that the program starts quickly, and runs where MPI is not installed.
target_compile_definitions(sketchfit_cli PRIVATE
                           SKF_MPI_LIBRARY_NAME="libsketchfit-mpi.so.${PROJECT_VERSION_MAJOR}")
target_link_libraries(sketchfit_cli PRIVATE ${CMAKE_DL_LIBS})
if(TARGET sketchfit_mpi)
  add_dependencies(sketchfit_cli sketchfit_mpi)
endif()
