roarkv_library(core
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE Boost::headers PkgConfig::highway PkgConfig::xxhash)
target_compile_definitions(roarkv_core PRIVATE HWY_WANT_AVX3_DL HWY_DISABLED_TARGETS=HWY_SSSE3)
