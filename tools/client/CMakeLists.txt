pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(roarkv ${sources})
# Of the server's library, the linker takes only the RESP client in server/peer.
target_link_libraries(roarkv PRIVATE
  roarkv_server Boost::json CLI11::CLI11 CURL::libcurl PkgConfig::utf8proc)

# What load and export need.
find_library(CSV csv REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(roarkv PRIVATE
  ${CSV} simdjson::simdjson ZLIB::ZLIB PkgConfig::xxhash PkgConfig::zstd)
