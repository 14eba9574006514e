#include "tools/client/load/line_reader.h"

#include <utf8proc.h>

namespace roarkv::client {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(kNoBreakSpace)))
    text.remove_prefix(is_blank(text.front()) ? 1 : kNoBreakSpace.size());
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(kNoBreakSpace)))
    text.remove_suffix(is_blank(text.back()) ? 1 : kNoBreakSpace.size());
  return text;
}

std::string loose_name(std::string_view name) {
  constexpr auto kFolding = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT |
                                                           UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()),
                                             std::ssize(name), &folded, kFolding);
  std::string loose(size < 0 ? name : std::string_view(reinterpret_cast<char*>(folded), size));
  std::free(folded);
  std::erase_if(loose,
                [](char c) { return std::string_view(" \t\r\n_-.").find(c) != std::string::npos; });
  return loose;
}

}  // namespace roarkv::client
