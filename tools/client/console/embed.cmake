# Writes OUTPUT, a source file that defines page_files(). Each of FILES is served under its path
# within FOLDER, or under its name if it lies elsewhere.
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path ${FOLDER} ${file})
  string(REGEX REPLACE "^\\.\\./.*/" "" path ${path})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "{\"/${path}\", \"${bytes}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"tools/client/console/page_files.h\"
using namespace std::literals;
std::span<const roarkv::client::PageFile> roarkv::client::page_files() {
static constexpr PageFile kFiles[] = {\n${entries}};
return kFiles;
}\n")
