#include "server/config/config_file.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "core/base/text.h"
#include "persistence/folder.h"
#include "protocol/words.h"

namespace roarkv {
namespace {

using Words = std::vector<std::string>;

// Empty for a comment or a blank line. The first is in lower case.
Result<Words> words_of(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t");
  if (start == std::string_view::npos || line[start] == '#') return Words();
  std::optional<Words> words = split_words(line);
  if (!words) return Error{"unbalanced quotes"};
  if (!words->empty()) words->front() = to_lower(words->front());
  return *std::move(words);
}

// A relative pattern starts at `folder`, whose own name is no pattern.
Words paths_matching(const std::string& pattern, std::string_view folder) {
  const std::filesystem::path start = pattern.starts_with('/') ? "" : folder;
  if (pattern.find_first_of("*?[") == std::string::npos) return {start / pattern};
  std::string escaped;
  for (const char letter : start.string())
    escaped += letter == '/' ? "/" : std::string{'\\', letter};
  glob_t found = {};
  glob((std::filesystem::path(escaped) / pattern).c_str(), 0, nullptr, &found);
  Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string line_for(const Directive& directive, const Settings& settings) {
  const std::string value = directive.format(settings);
  const std::string quoted = quote(value);
  const bool plain = !value.empty() && quoted.size() == value.size() + 2 &&
                     value.find('\'') == std::string::npos &&
                     (directive.syntax.is_list || is_one_word(value));
  return fmt::format("{} {}\n", directive.name, plain ? value : quoted);
}

// Gives a new file the owner, group and permissions of the one that it replaces, if there is one.
bool copy_access(const std::string& old_path, int file, Secrecy secrecy) {
  struct stat old = {};
  if (stat(old_path.c_str(), &old) != 0) return true;
  // Only root can change a file's owner. If the group cannot be kept, its permissions are dropped,
  // so that no other group gains them.
  const bool has_group =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, geteuid(), old.st_gid) == 0;
  const mode_t withheld = (has_group ? 0 : S_IRWXG) | (secrecy == Secrecy::kSecret ? S_IRWXO : 0);
  return fchmod(file, old.st_mode & ~withheld) == 0;
}

}  // namespace

Status apply_words(const Directive& directive, std::span<const std::string> words,
                   Settings& settings) {
  const auto miscounted = [&] { return fail("{}: wrong number of arguments", directive.name); };
  if (words.empty() || (words.size() > 1 && !directive.syntax.is_list)) return miscounted();
  if (directive.is_foreign() || directive.syntax.parse != nullptr) {
    const Status status = directive.parse(settings, fmt::to_string(fmt::join(words, " ")));
    return status.ok() ? Status() : fail("{}: {}", directive.name, status.message());
  }
  // All of them may have come as one argument.
  Words parts = words.size() == 1 ? split_words(words[0]).value_or(Words())
                                  : Words(words.begin(), words.end());
  if (directive.name == "user" ? parts.empty() : parts.size() != 2) return miscounted();
  if (directive.name == "user") {
    settings.users.push_back(std::move(parts));
  } else {
    settings.renamings.push_back({parts[0], parts[1]});
  }
  return {};
}

Status DirectiveList::apply(std::string_view name, std::span<const std::string> words) {
  if (equals_ignoring_case(name, "include")) {
    if (words.size() != 1) return Error{"include: wrong number of arguments"};
    for (const std::string& path : paths_matching(words[0], settings_.start_folder))
      TRY(read(path));
    return {};
  }
  const Directive* directive = find_directive(name);
  if (directive == nullptr) return fail("unknown directive {}", quote(name));
  TRY(apply_words(*directive, words, settings_));
  if (directive->name != "save") return {};
  // An empty `save` clears the save points given so far.
  if (settings_.save.empty()) save_points_.clear();
  save_points_.insert(save_points_.end(), settings_.save.begin(), settings_.save.end());
  settings_.save = save_points_;
  return {};
}

Status DirectiveList::read(const std::string& path) {
  if (!open_files_.insert(path).second) return fail("{} includes itself", quote(path));
  TRY(read_text(quote(path), TRY(read_text_file(path))));
  open_files_.erase(path);
  return {};
}

Status DirectiveList::read_text(std::string_view origin, std::string_view text) {
  const Status status = for_each_line(text, [this](std::string_view line) -> Status {
    const Words words = TRY(words_of(line));
    return words.empty() ? Status() : apply(words.front(), std::span(words).subspan(1));
  });
  return status.ok() ? Status() : fail("{}, {}", origin, status.message());
}

// New lines go last, where they override those of any included file.
Status rewrite_config(const Settings& settings, std::span<const std::string> users) {
  Settings written{.start_folder = settings.start_folder};
  TRY(DirectiveList(written).read(settings.config_file));
  if (!settings.requirepass.empty() && settings.requirepass == settings.password_of_environment)
    written.requirepass = settings.requirepass;
  const auto outdated = [&](const Directive* directive) {
    return directive != nullptr && directive->format(written) != directive->format(settings);
  };
  std::string text;
  TRY(for_each_line(
      TRY(read_text_file(settings.config_file)), [&](std::string_view line) -> Status {
        const Words words = TRY(words_of(line));
        if (words.empty() || (words.front() != "user" && !outdated(find_directive(words.front()))))
          (text += line) += '\n';
        return {};
      }));
  bool is_secret = !users.empty();
  for (const Directive& directive : all_directives()) {
    if (outdated(&directive)) text += line_for(directive, settings);
    is_secret |= directive.is_secret() && !directive.format(settings).empty();
  }
  for (const std::string& user : users) {
    std::istringstream rules(user);
    for (std::string rule; rules >> rule; text += rules.eof() ? '\n' : ' ')
      text += rule.find_first_of("\"'") == std::string::npos ? rule : quote(rule);
  }
  return replace_text_file(settings.config_file, text,
                           is_secret ? Secrecy::kSecret : Secrecy::kPublic);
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

Status replace_text_file(const std::string& path, std::string_view text, Secrecy secrecy) {
  std::error_code error;
  const std::filesystem::path target =
      std::filesystem::weakly_canonical("." / std::filesystem::path(path), error);
  if (error) return fail("cannot write {}: {}", quote(path), error.message());
  std::string draft = target.string() + ".XXXXXX";
  const int file = mkstemp(draft.data());
  const bool replaced = file >= 0 && copy_access(target, file, secrecy) &&
                        write(file, text.data(), text.size()) == std::ssize(text) &&
                        fsync(file) == 0 && rename(draft.c_str(), target.c_str()) == 0;
  Status status =
      replaced ? Status()
               : fail("cannot write {}: {}", quote(path), std::generic_category().message(errno));
  if (file >= 0) close(file);
  if (file >= 0 && !replaced) unlink(draft.c_str());
  TRY(std::move(status));
  return TRY(open_folder(target.parent_path(), Sharing::kShared))->sync();
}

Status for_each_line(std::string_view text, FunctionRef<Status(std::string_view line)> visit) {
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const Status status = visit(text.substr(0, end));
    if (!status.ok()) return fail("line {}: {}", number, status.message());
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return {};
}

}  // namespace roarkv
