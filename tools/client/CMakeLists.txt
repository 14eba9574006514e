pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(roarkv ${sources})
# Of the server's library, the linker takes only the RESP client in server/peer.
target_link_libraries(roarkv PRIVATE
  roarkv_server Boost::json CLI11::CLI11 CURL::libcurl PkgConfig::utf8proc)

# What load and export need.
