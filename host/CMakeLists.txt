# Tests link these objects, to reach what the shared library hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../base/*.c)
list(FILTER sources EXCLUDE REGEX "/host/mpi/")
add_library(sketchfit_host OBJECT ${sources})
target_include_directories(sketchfit_host PUBLIC . ../base)
target_compile_definitions(sketchfit_host PRIVATE SKF_VERSION="${PROJECT_VERSION}"
                           SKF_CUDA_MODULE_NAME="libsketchfit-cuda.so")
target_link_libraries(sketchfit_host PUBLIC sketchfit_common sketchfit_lapack OpenMP::OpenMP_C
                      PkgConfig::Jansson ${CMAKE_DL_LIBS})

add_library(sketchfit SHARED)
add_library(sketchfit::sketchfit ALIAS sketchfit)
target_link_libraries(sketchfit PRIVATE sketchfit_host sketchfit_cpu)
target_include_directories(sketchfit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(sketchfit PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(sketchfit PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})

# What a program must link beside the static library, by name, so that it holds on other machines.
get_filename_component(lapacke_directory ${LAPACKE_LIBRARY} DIRECTORY)
list(TRANSFORM OpenMP_C_LIB_NAMES PREPEND -l OUTPUT_VARIABLE openmp_flags)
set(flags -L${lapacke_directory} -llapacke ${OpenBLAS_LDFLAGS} ${Jansson_LDFLAGS} ${openmp_flags}
    -lm -ldl)
set(SKETCHFIT_LINK_FLAGS ${flags} PARENT_SCOPE)

add_library(sketchfit_static STATIC $<TARGET_OBJECTS:sketchfit_host> $<TARGET_OBJECTS:sketchfit_cpu>)
add_library(sketchfit::static ALIAS sketchfit_static)
set_target_properties(sketchfit_static PROPERTIES OUTPUT_NAME sketchfit EXPORT_NAME static)
target_include_directories(sketchfit_static PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(sketchfit_static INTERFACE ${flags})
# Such a program looks for the modules on its run path.
target_link_options(sketchfit_static INTERFACE
                    LINKER:-rpath,$<TARGET_FILE_DIR:sketchfit::sketchfit>)
