find_package(benchmark REQUIRED)

# benchmarks/run names a current CRoaring. Debian's is enough to keep the code compiling.
set(ROARKV_CROARING /usr CACHE PATH "The prefix of the CRoaring to compare with")
find_library(peer roaring HINTS ${ROARKV_CROARING}/lib NO_CACHE REQUIRED)

add_executable(roarkv-engine-benchmark EXCLUDE_FROM_ALL engine.cpp)
target_include_directories(roarkv-engine-benchmark SYSTEM PRIVATE ${ROARKV_CROARING}/include)
target_link_libraries(roarkv-engine-benchmark
  PRIVATE PkgConfig::jemalloc roarkv_core benchmark::benchmark ${peer})

add_executable(roarkv-threads-benchmark EXCLUDE_FROM_ALL threads.cpp)
target_link_libraries(roarkv-threads-benchmark PRIVATE PkgConfig::jemalloc roarkv_server)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(roarkv-shared-lines-benchmark EXCLUDE_FROM_ALL shared_lines.cpp)
  target_link_libraries(roarkv-shared-lines-benchmark PRIVATE roarkv_server)
endif()
