# FFTW is under the GPL, so only this run-time module links it.
pkg_check_modules(FFTW IMPORTED_TARGET fftw3 fftw3f)
if(FFTW_FOUND)
  add_library(sketchfit-fftw MODULE module.c)
  target_link_libraries(sketchfit-fftw PRIVATE sketchfit_common fftw3_threads fftw3f_threads
                        PkgConfig::FFTW)
else()
  message(STATUS "FFTW was not found: the CPU will have no Fourier or cosine transform")
endif()
