#include "server/config/config_file.h"

#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "core/base/text.h"
#include "protocol/words.h"

namespace roarkv {
namespace {

// Each `save` line adds to those before it, and an empty one starts again.
class LineReader {
 public:
  explicit LineReader(Settings& settings) : settings_(settings) {}

  Status read(std::string_view line) {
    const size_t start = line.find_first_not_of(" \t\r");
    if (start == std::string_view::npos || line[start] == '#') return {};
    const auto words = split_words(line);
    if (!words) return Error{"unbalanced quotes"};
    if (words->empty()) return {};
    const Directive* directive = find_directive(words->front());
    if (directive == nullptr) return fail("unknown directive {}", quote(words->front()));
    TRY(apply_words(*directive, std::span(*words).subspan(1), settings_));
    if (directive->name == "save") {
      if (settings_.save.empty()) save_points_.clear();
      save_points_.insert(save_points_.end(), settings_.save.begin(), settings_.save.end());
      settings_.save = save_points_;
    }
    return {};
  }

 private:
  Settings& settings_;
  std::vector<SavePoint> save_points_;
};

}  // namespace

Status apply_words(const Directive& directive, std::span<const std::string> words,
                   Settings& settings) {
  if (words.empty() || (words.size() > 1 && !directive.syntax.is_list)) {
    return fail("{}: wrong number of arguments", directive.name);
  }
  const Status status = directive.syntax.parse(settings, fmt::to_string(fmt::join(words, " ")));
  return status.ok() ? Status() : fail("{}: {}", directive.name, status.message());
}

Status read_config(std::string_view text, Settings& settings) {
  LineReader reader(settings);
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const Status status = reader.read(text.substr(0, end));
    if (!status.ok()) return fail("line {}: {}", number, status.message());
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return {};
}

Result<std::string> read_text_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream bytes;
  if (file.peek() != EOF) bytes << file.rdbuf();
  if (!file.is_open() || file.bad()) {
    return fail("cannot read {}: {}", quote(path), std::generic_category().message(errno));
  }
  std::string text = std::move(bytes).str();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return fail("{} is UTF-16 text: save it as UTF-8", quote(path));
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace roarkv
