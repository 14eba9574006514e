roarkv_library(server
  PUBLIC roarkv_core roarkv_persistence roarkv_protocol
  PRIVATE Boost::headers spdlog::spdlog)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS ROARKV_VERSION="${PROJECT_VERSION}")

# Each commands/NAME.cpp defines NAME_commands(), and is listed here for families.cpp.
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.cpp)
list(TRANSFORM families REPLACE "(.*)\\.cpp" "FAMILY(\\1)\n")
string(JOIN "" families ${families})
file(CONFIGURE OUTPUT families.inc CONTENT "${families}")
set_source_files_properties(dispatch/families.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/admin/CMakeLists.txt)
  add_subdirectory(admin)
endif()
