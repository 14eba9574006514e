#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "server/config/directives.h"

namespace roarkv {

// Applies a directive as it was written, word by word, in a file or on the command line.
Status apply_words(const Directive& directive, std::span<const std::string> words,
                   Settings& settings);

// Applies the directives of one source, which is a file or the command line, with the files that it
// includes. A repeated directive replaces its earlier value, except that `user`, `rename-command`
// and `save` add to it.
class DirectiveList {
 public:
  explicit DirectiveList(Settings& settings) : settings_(settings) {}

  // A directive or `include`, in any letter case.
  Status apply(std::string_view name, std::span<const std::string> words);

  // These take the syntax of redis.conf. A failure names its line.
  Status read(const std::string& path);
  Status read_text(std::string_view origin, std::string_view text);

 private:
  Settings& settings_;
  std::vector<SavePoint> save_points_;
  std::set<std::string> open_files_;
};

// For CONFIG REWRITE: edits the config file as little as possible, so that it gives these settings
// and these `user` lines.
Status rewrite_config(const Settings& settings, std::span<const std::string> users);

// Without any byte-order mark.
Result<std::string> read_text_file(const std::string& path);

enum class Secrecy : bool { kPublic, kSecret };

// A crash leaves the old text or the new. The file keeps its owner, group and permissions, except
// that other users lose their access to secret text. A symbolic link is followed.
Status replace_text_file(const std::string& path, std::string_view text, Secrecy secrecy);

// Takes any line ends. A failure names its line.
Status for_each_line(std::string_view text, FunctionRef<Status(std::string_view line)> visit);

}  // namespace roarkv
