file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/leaves/[^/]*$")
add_library(sketchfit_cpu STATIC ${sources} leaves/portable.c leaves/basis_portable.c)
target_link_libraries(sketchfit_cpu PUBLIC sketchfit_common sketchfit_lapack OpenMP::OpenMP_C)
target_compile_options(sketchfit_cpu PRIVATE -fno-math-errno -ffp-contract=fast)

# Only these files may use instructions that some processors lack. The thread sanitizer, which is
# for the emulated GPU, does without them.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT SKETCHFIT_SANITIZE STREQUAL thread)
  target_sources(sketchfit_cpu PRIVATE leaves/avx2.c leaves/avx512.c)
  target_sources(sketchfit_cpu PRIVATE leaves/basis_avx2.c leaves/basis_avx512.c)
  target_compile_definitions(sketchfit_cpu PRIVATE SKF_X86_LEAVES)
  set_source_files_properties(leaves/avx2.c leaves/basis_avx2.c
                              PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(leaves/avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512vl;-mfma")
  # Every processor with AVX-512VL has DQ too, whose 64-bit products speed up Philox.
  set_source_files_properties(leaves/basis_avx512.c
                              PROPERTIES COMPILE_OPTIONS "-mavx512vl;-mavx512dq;-mfma")
endif()
