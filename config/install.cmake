# What `cmake --install` installs: the component `programs`, and `library` for embedding.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Installs what a command prints. The command is in the syntax of execute_process, and the other
# arguments are those of install().
function(install_output path command)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  set(output ${PROJECT_BINARY_DIR}/install-output)
  install(CODE "execute_process(COMMAND ${command} OUTPUT_FILE [[${output}]] COMMAND_ERROR_IS_FATAL ANY)" ${ARGN})
  install(FILES ${output} DESTINATION ${folder} RENAME ${name} ${ARGN})
  install(CODE "file(REMOVE [[${output}]])" ${ARGN})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
set(share ${CMAKE_INSTALL_DATADIR})
# Debian's zsh looks in one folder under /usr, and in another under /usr/local.
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$")
    set(zsh_folder vendor-completions)
  endif()]])
foreach(program roarkv roarkv-admin roarkv-server)
  install(TARGETS ${program})
  set(generate "${CMAKE_CROSSCOMPILING_EMULATOR} [[$<TARGET_FILE:${program}>]] --generate")
  install_output(${CMAKE_INSTALL_MANDIR}/man1/${program}.1.gz "${generate} man COMMAND gzip -9n")
  install_output(${share}/bash-completion/completions/${program} "${generate} bash")
  install_output(${share}/zsh/\${zsh_folder}/_${program} "${generate} zsh")
endforeach()
install(FILES config/roarkv.conf config/grafana-dashboard.json DESTINATION ${share}/roarkv)

# The manual keeps the checkout's layout, and so its links.
install(FILES CHANGELOG.md LICENSE NOTICE.md README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
file(GLOB examples config/*.conf config/*.json config/*.service config/*.yaml)
install(FILES ${examples} DESTINATION ${CMAKE_INSTALL_DOCDIR}/config)
# The libraries that NOTICE.md lists as compiled in.
foreach(package libcli11-dev libfmt-dev libhwy-dev libjs-chart.js liblua5.1-0-dev libsimdjson-dev
                libspdlog-dev libxxhash-dev lua-bitop-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME ${package} OPTIONAL)
endforeach()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/roarkv)
install(TARGETS roarkv_server roarkv_persistence roarkv_protocol roarkv_core roarkv_highway
        EXPORT roarkv-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/roarkv)
install(FILES server/server.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/roarkv/server)
install(FILES core/base/result.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/roarkv/core/base)
install(EXPORT roarkv-targets NAMESPACE roarkv:: DESTINATION ${package_folder})
write_basic_package_version_file(roarkv-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES config/roarkv-config.cmake ${PROJECT_BINARY_DIR}/roarkv-config-version.cmake
        DESTINATION ${package_folder})
