file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu)
add_library(sketchfit-cuda MODULE ${sources})
set_target_properties(sketchfit-cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static
                      INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
target_compile_options(sketchfit-cuda PRIVATE -Xcompiler=-Wall,-Wextra,-Wshadow
                       $<$<BOOL:${SKETCHFIT_WERROR}>:-Werror=all-warnings>)
find_package(Threads REQUIRED)
target_link_libraries(sketchfit-cuda PRIVATE sketchfit_common CUDA::cublas CUDA::cusolver
                      CUDA::cufft Threads::Threads)
target_link_options(sketchfit-cuda PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
