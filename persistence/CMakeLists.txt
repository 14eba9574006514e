roarkv_library(persistence
  PUBLIC roarkv_core
  PRIVATE Boost::headers PkgConfig::lzf PkgConfig::zstd)
