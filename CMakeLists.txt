cmake_minimum_required(VERSION 3.25)
project(roarkv VERSION 0.1.0 DESCRIPTION "A Redis-compatible server with native Roaring bitmaps"
        LANGUAGES CXX)

option(ROARKV_TESTS "Build the tests and benchmarks" OFF)
option(ROARKV_WERROR "Treat the compiler's warnings as errors" ${ROARKV_TESTS})
option(ROARKV_PRECOMPILE "Precompile the standard headers, which saves time and takes 1 GB" OFF)
set(ROARKV_SANITIZE "" CACHE STRING "Sanitizers to build with, as given to -fsanitize")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${ROARKV_WERROR}>:-Werror> -Wno-missing-field-initializers)
# g++ 12 reports overlaps, overflows and unset optionals that cannot happen. clang-tidy checks those.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-restrict;-Wno-stringop-overflow;-Wno-maybe-uninitialized>")
# clang 19 reports what libstdc++ 12 itself uses in std::stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# Without this, ccache finds nothing that was compiled with an earlier copy of a precompiled header.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # For a copy known to be under 8 KB, such as a chunk, g++ picks a slower instruction than libc does.
  add_compile_options(-mstringop-strategy=libcall)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # A log may be replayed on x86-64, so compute as that does: with a signed char, and with no fused
  # multiply-add, which rounds differently.
  add_compile_options(-fsigned-char -ffp-contract=off)
endif()
if(ROARKV_SANITIZE)
  add_compile_options(-fsanitize=${ROARKV_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${ROARKV_SANITIZE})
endif()

# config/roarkv-config.cmake repeats those that a program which embeds the server must link.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_library(CCTZ cctz REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
pkg_check_modules(lua REQUIRED IMPORTED_TARGET lua5.1-c++)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(lzf REQUIRED IMPORTED_TARGET liblzf)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# server/CMakeLists.txt links Lua statically, so this gives only its headers.
set_target_properties(PkgConfig::lua PROPERTIES INTERFACE_LINK_LIBRARIES "")

set(standard_headers <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <functional>
    <map> <memory> <mutex> <optional> <span> <string> <thread> <variant> <vector>)

# Makes the library roarkv_<name> of every source file under the current folder but its programs'.
function(roarkv_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(roarkv_${name} STATIC ${sources})
  set_target_properties(roarkv_${name} PROPERTIES EXPORT_NAME ${name})
  add_library(roarkv::${name} ALIAS roarkv_${name})
  target_include_directories(roarkv_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(roarkv_${name} PUBLIC cxx_std_20)
  target_link_libraries(roarkv_${name} ${ARGN})
endfunction()

add_subdirectory(protocol)
add_subdirectory(core)
add_subdirectory(persistence)
add_subdirectory(server)
add_subdirectory(tools)

if(ROARKV_PRECOMPILE)
  foreach(target roarkv_core roarkv_persistence roarkv roarkv-admin)
    target_precompile_headers(${target} PRIVATE ${standard_headers} <fmt/core.h>)
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(config/install.cmake)
  include(config/packaging.cmake)
endif()

if(ROARKV_TESTS)
  pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
