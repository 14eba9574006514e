#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "server/config/directives.h"

namespace roarkv {

// Applies a directive as it was written, word by word, in a file or on the command line.
Status apply_words(const Directive& directive, std::span<const std::string> words,
                   Settings& settings);

// Applies text in the syntax of redis.conf. A failure names its line.
Status read_config(std::string_view text, Settings& settings);

Result<std::string> read_text_file(const std::string& path);

}  // namespace roarkv
