# The CUDA module's own sources, compiled as C++ against the stand-in headers in include/.
file(GLOB runtime CONFIGURE_DEPENDS *.cpp)
add_library(sketchfit_emulator OBJECT ${runtime})
target_include_directories(sketchfit_emulator PUBLIC include)
target_link_libraries(sketchfit_emulator PUBLIC sketchfit_common sketchfit_lapack Threads::Threads)
set(level -O2)
if(SKETCHFIT_SANITIZE)
  set(level -O1)
endif()
# Like nvcc, fuse multiplications with additions, and let kernels reinterpret shared memory.
target_compile_options(sketchfit_emulator PUBLIC -Wno-unknown-pragmas -fno-strict-aliasing
                       -fno-math-errno ${level})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(sketchfit_emulator PUBLIC -mavx2 -mfma)
endif()

# The scheduler is hidden from the sanitizers, and tells them what they need to know.
set_source_files_properties(fibers.cpp warps.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O3")
if(SKETCHFIT_SANITIZE MATCHES address)
  target_compile_definitions(sketchfit_emulator PRIVATE EMULATE_ADDRESS_SANITIZER)
elseif(SKETCHFIT_SANITIZE MATCHES thread)
  target_compile_definitions(sketchfit_emulator PRIVATE EMULATE_THREAD_SANITIZER)
endif()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(sketchfit-emulated MODULE ${kernels})
target_link_libraries(sketchfit-emulated PRIVATE sketchfit_emulator)
target_link_options(sketchfit-emulated PRIVATE LINKER:--no-undefined)
