# A project of its own, because libFuzzer needs Clang. It instruments the readers, and takes the rest
# from the static library of an ordinary build. scripts/fuzz runs it.
cmake_minimum_required(VERSION 3.22)
project(sketchfit_fuzz LANGUAGES C CXX)
get_filename_component(root ../.. ABSOLUTE)
file(GLOB readers CONFIGURE_DEPENDS ${root}/base/*.c ${root}/cli/io/*.c ${root}/cli/io/*.cpp
     ${root}/cli/image/files.c ${root}/cli/run/file.c
     ${root}/host/model/dates.c ${root}/host/model/file.c
     ${root}/host/model/regression/load.c ${root}/host/model/regression/predict.c
     ${root}/host/model/surrogate/file.c ${root}/host/lstsq/stream/saved.c)
add_executable(readers readers.c ${readers})
target_include_directories(readers PRIVATE ${root}/include ${root}/base ${root}/kernels ${root}/host
                           ${root}/cli)
target_compile_definitions(readers PRIVATE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_compile_features(readers PRIVATE cxx_std_17)
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(readers PRIVATE ${sanitize} -O1 -g1)
target_link_options(readers PRIVATE ${sanitize})
target_link_libraries(readers PRIVATE ${LIBRARY} csv utf8proc jansson z lapacke openblas gomp m)
