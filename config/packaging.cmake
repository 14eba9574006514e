# `cpack` in a build folder makes the .deb.
set(CPACK_PACKAGE_CONTACT "The roarkv authors <roarkv@example.org>" CACHE STRING "The .deb's maintainer")
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Redis-compatible server with native Roaring bitmaps")
set(CPACK_PACKAGE_DESCRIPTION "\
roarkv speaks the Redis protocol and keeps its data in memory, with a log and
snapshots on disk. It adds compressed bitmaps and tables of events, for
audiences, retention and funnels. This package holds the server, its systemd
service, the client and the administration tool.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS redis-tools)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA config/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# The package alone takes the component `system`.
set(system COMPONENT system EXCLUDE_FROM_ALL)
install(FILES config/roarkv.conf DESTINATION /etc/roarkv PERMISSIONS OWNER_READ OWNER_WRITE ${system})
install(FILES config/roarkv.service DESTINATION /lib/systemd/system ${system})
install(FILES LICENSE TYPE DOC RENAME copyright ${system})

string(TIMESTAMP today "%a, %d %b %Y 00:00:00 +0000" UTC)
file(CONFIGURE OUTPUT changelog CONTENT "\
roarkv (${PROJECT_VERSION}) unstable; urgency=medium

  * CHANGELOG.md lists the changes, and what to do when you upgrade.

 -- ${CPACK_PACKAGE_CONTACT}  ${today}
")
install_output(${CMAKE_INSTALL_DOCDIR}/changelog.gz "gzip -9nc [[${PROJECT_BINARY_DIR}/changelog]]" ${system})

set(CPACK_COMPONENTS_ALL programs system)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
include(CPack)
