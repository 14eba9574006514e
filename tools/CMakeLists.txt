file(GLOB admin CONFIGURE_DEPENDS admin/*.cpp)
add_executable(roarkv-admin ${admin})
target_link_libraries(roarkv-admin PRIVATE roarkv_server CLI11::CLI11 spdlog::spdlog)

add_subdirectory(client)

if(ROARKV_TESTS)
  add_executable(roarkv-reference reference/main.cpp)
  target_link_libraries(roarkv-reference PRIVATE roarkv_server)
endif()
