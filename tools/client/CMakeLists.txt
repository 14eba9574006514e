pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/console/page)
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS ${page}/*.css ${page}/*.html ${page}/*.js ${page}/*.svg)
add_custom_command(OUTPUT page_files.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${page} "-DFILES=${page_files};${CHART_JS}" -DOUTPUT=page_files.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/console/embed.cmake
  DEPENDS ${page_files} ${CHART_JS} console/embed.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(roarkv ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
# Of the server's library, the linker takes only the RESP client in server/peer, and some of server/base.
target_link_libraries(roarkv PRIVATE
  roarkv_server Boost::json CLI11::CLI11 CURL::libcurl OpenSSL::Crypto PkgConfig::utf8proc)

# What load and export need.
find_library(CSV csv REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(roarkv PRIVATE
  ${CSV} simdjson::simdjson ZLIB::ZLIB PkgConfig::xxhash PkgConfig::zstd)
