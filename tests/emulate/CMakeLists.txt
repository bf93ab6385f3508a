# The CUDA module's own sources, compiled as C++ against the stand-in headers in include/.
file(GLOB runtime CONFIGURE_DEPENDS *.cpp)
add_library(sketchfit_emulator OBJECT ${runtime})
target_include_directories(sketchfit_emulator PUBLIC include)
target_link_libraries(sketchfit_emulator PUBLIC sketchfit_common sketchfit_lapack Threads::Threads)
set(level -O2)
if(SKETCHFIT_SANITIZE)
  set(level -O1)
endif()
# CMake omits the standard when it is the default, which it is not for clang-tidy.
target_compile_options(sketchfit_emulator PUBLIC -std=gnu++17)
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

add_executable(sketchfit-emulator-faults faults/faults.cpp)
target_link_libraries(sketchfit-emulator-faults PRIVATE sketchfit_emulator)
add_test(NAME emulated.faults COMMAND sketchfit-emulator-faults)
set_tests_properties(emulated.faults PROPERTIES LABELS "emulated;kernels")

# The suites that reach every kernel run again: backwards, and on the oldest GPU with more SMs.
function(add_emulated_run suite variant labels)
  add_test(NAME emulated.${suite}.${variant} COMMAND sketchfit-tests emulated ${suite})
  set_tests_properties(emulated.${suite}.${variant} PROPERTIES LABELS "${labels}"
                       ENVIRONMENT "${ARGN}")
endfunction()
# The thread sanitizer takes those labelled "kernels".
foreach(suite algebra rows device upload pass pass_shapes batched_device draw sketch scores_kernel selection
        basis sparse_kernel vectors transforms)
  add_emulated_run(${suite} reversed "emulated;kernels" SKETCHFIT_EMULATE_REVERSED=1)
endforeach()
foreach(suite pass batched_device sketch basis)
  add_emulated_run(${suite} sm75 emulated SKETCHFIT_EMULATE_CAPABILITY=75
                   SKETCHFIT_EMULATE_PROCESSORS=3)
endforeach()
# Enough blocks for the pass's last sum to go through shared memory.
add_emulated_run(pass_shapes many emulated SKETCHFIT_EMULATE_REVERSED=1
                 SKETCHFIT_EMULATE_PROCESSORS=21)
# Enough blocks for a sketch's partial sums to outgrow a memory limit.
add_test(NAME emulated.sketch.many
         COMMAND sketchfit-tests emulated sketch partial_sums_keep_to_the_memory_limit)
set_tests_properties(emulated.sketch.many PROPERTIES LABELS emulated
                     ENVIRONMENT SKETCHFIT_EMULATE_PROCESSORS=132)
