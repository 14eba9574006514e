roarkv_library(server
  PUBLIC roarkv_core roarkv_persistence roarkv_protocol
  PRIVATE Boost::json $<BUILD_INTERFACE:CLI11::CLI11> CURL::libcurl OpenSSL::SSL spdlog::spdlog
          $<BUILD_INTERFACE:PkgConfig::lua> liblua5.1-bitop.a liblua5.1-c++.a)
# Lua is linked statically, so that the linker can send its calls of luaS_newlstr, which makes every
# string, to scripting/string_table.cpp.
target_link_options(roarkv_server INTERFACE LINKER:--wrap=_Z12luaS_newlstrP9lua_StatePKcm)
# Half of a typical file's compile time is spent in these.
target_precompile_headers(roarkv_server PRIVATE command/call.h execution/executor.h)
set_source_files_properties(base/version.cpp PROPERTIES
  COMPILE_DEFINITIONS ROARKV_VERSION="${PROJECT_VERSION}")

# Each commands/GROUP/NAME.cpp defines NAME_commands(), and is listed here for families.cpp.
file(GLOB families CONFIGURE_DEPENDS commands/*/*.cpp)
list(FILTER families EXCLUDE REGEX "/commands/shared/")
list(TRANSFORM families REPLACE ".*/(.*)\\.cpp" "FAMILY(\\1)\n")
list(SORT families)
string(JOIN "" families ${families})
file(CONFIGURE OUTPUT families.inc CONTENT "${families}")

file(READ scripting/prelude.lua prelude)
file(CONFIGURE OUTPUT prelude.inc CONTENT "R\"lua(@prelude@)lua\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripting/prelude.lua)
set_source_files_properties(commands/families.cpp scripting/sandbox.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_executable(roarkv-server app/main.cpp)
target_link_libraries(roarkv-server PRIVATE roarkv_server PkgConfig::systemd)
if(NOT ROARKV_SANITIZE)
  target_link_libraries(roarkv-server PRIVATE PkgConfig::jemalloc)
  target_compile_definitions(roarkv-server PRIVATE ROARKV_JEMALLOC)
endif()
