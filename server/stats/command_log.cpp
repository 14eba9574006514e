#include "server/stats/command_log.h"

#include "server/command/secrets.h"
#include "server/config/settings.h"

namespace roarkv {

std::vector<std::string> NotedCommand::abridge(const KnownCommand& command, Argv argv,
                                               const Settings& settings) {
  const size_t most_words = settings.slowlog_entry_max_argc;
  const size_t longest_word = settings.slowlog_entry_max_string_len;
  std::vector<std::string> words;
  const size_t kept = argv.size() > most_words ? most_words - 1 : argv.size();
  for (size_t index = 0; index < kept; ++index) {
    const std::string_view word = shown_word(command, argv, index);
    words.emplace_back(word.substr(0, longest_word));
    if (word.size() > longest_word)
      words.back() += fmt::format("... ({} more bytes)", word.size() - longest_word);
  }
  if (kept < argv.size())
    words.push_back(fmt::format("... ({} more arguments)", argv.size() - kept));
  return words;
}

}  // namespace roarkv
