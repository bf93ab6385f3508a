find_package(ZLIB REQUIRED)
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
                      ZLIB::ZLIB OpenMP::OpenMP_C m)
