find_package(GTest REQUIRED)
find_library(CROARING roaring REQUIRED)

# Tests spend their time in the libraries that they call, so they are compiled for a quick build.
add_compile_options(-O0)

# Makes the program <name>_test of every source file under a folder.
function(roarkv_test folder)
  string(REPLACE / _ name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${name}_test ${sources})
    target_link_libraries(${name}_test PRIVATE GTest::gmock_main ${ARGN})
    add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  endif()
endfunction()

roarkv_test(core/base roarkv_core)
roarkv_test(core/keyspace roarkv_core)
roarkv_test(core/roaring roarkv_core PkgConfig::highway ${CROARING})
roarkv_test(core/types roarkv_core PkgConfig::highway)
roarkv_test(protocol roarkv_protocol)
roarkv_test(persistence roarkv_persistence spdlog::spdlog)
roarkv_test(server roarkv_server)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/integration/CMakeLists.txt)
  add_subdirectory(integration)
endif()
