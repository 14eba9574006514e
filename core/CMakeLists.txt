add_library(roarkv_highway INTERFACE)
target_link_libraries(roarkv_highway INTERFACE PkgConfig::highway)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # The kernels need vectors whose width is known when they are compiled, which leaves NEON.
  target_compile_definitions(roarkv_highway INTERFACE
    "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
else()
  # The first definition brings in the 512-bit popcount.
  target_compile_definitions(roarkv_highway INTERFACE HWY_WANT_AVX3_DL HWY_DISABLED_TARGETS=HWY_SSSE3)
endif()

roarkv_library(core
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE Boost::headers roarkv_highway PkgConfig::xxhash spdlog::spdlog ${CCTZ})
