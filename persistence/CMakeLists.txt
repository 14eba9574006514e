roarkv_library(persistence
  PUBLIC roarkv_core
  PRIVATE Boost::headers PkgConfig::lzf PkgConfig::zstd spdlog::spdlog)

foreach(codec list set sorted_set hash stream)
  if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/rdb/${codec}_codec.cpp)
    set_property(SOURCE rdb/missing_codecs.cpp APPEND PROPERTY COMPILE_DEFINITIONS MISSING_${codec})
  endif()
endforeach()
