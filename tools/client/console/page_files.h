#pragma once

#include <span>
#include <string_view>

namespace roarkv::client {

struct PageFile {
  std::string_view path;  // Such as /views/trend.js.
  std::string_view bytes;
};

// The folder page/ and Chart.js, which embed.cmake puts into the program.
std::span<const PageFile> page_files();

}  // namespace roarkv::client
