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

# The same objects, for programs that would rather link them than load them.
add_library(sketchfit_static_cuda STATIC $<TARGET_OBJECTS:sketchfit-cuda>)
add_library(sketchfit::static_cuda ALIAS sketchfit_static_cuda)
set_target_properties(sketchfit_static_cuda PROPERTIES OUTPUT_NAME sketchfit-cuda-static
                      EXPORT_NAME static_cuda LINKER_LANGUAGE CXX)
target_link_libraries(sketchfit_static_cuda INTERFACE sketchfit_static CUDA::cudart_static
                      CUDA::cublas CUDA::cusolver CUDA::cufft stdc++)
target_link_options(sketchfit_static_cuda INTERFACE LINKER:--undefined=skf_cuda_backend)
