#include "server/observe/observatory.h"

#include <chrono>

namespace roarkv {
namespace {

std::string_view shown_word(const KnownCommand& command, Argv argv, size_t index) {
  return command.is(kSecret) && index >= command.first_argument ? "(redacted)" : argv[index];
}

}  // namespace

SlowCommand SlowCommand::of(const KnownCommand& command, Argv argv, const Profile& client, Time now,
                            int64_t microseconds) {
  constexpr size_t kMostWords = 32;
  constexpr size_t kLongestWord = 128;
  SlowCommand slow{.time = now,
                   .microseconds = microseconds,
                   .address = client.address,
                   .client_name = client.name};
  const size_t kept = argv.size() > kMostWords ? kMostWords - 1 : argv.size();
  for (size_t index = 0; index < kept; ++index) {
    const std::string_view word = shown_word(command, argv, index);
    slow.words.emplace_back(word.substr(0, kLongestWord));
    if (word.size() > kLongestWord)
      slow.words.back() += fmt::format("... ({} more bytes)", word.size() - kLongestWord);
  }
  if (kept < argv.size())
    slow.words.push_back(fmt::format("... ({} more arguments)", argv.size() - kept));
  return slow;
}

void LatencySpikes::add(std::string_view event, Time now, int64_t milliseconds) {
  constexpr size_t kMostSpikes = 160;
  const std::lock_guard lock(mutex_);
  auto& [spikes, worst] = series_[std::string(event)];
  worst = std::max(worst, milliseconds);
  if (spikes.empty() || spikes.back().second != now / 1000) spikes.push_back({now / 1000, 0});
  spikes.back().milliseconds = std::max(spikes.back().milliseconds, milliseconds);
  if (spikes.size() > kMostSpikes) spikes.pop_front();
}

LatencySpikes::ByEvent LatencySpikes::all() const {
  const std::lock_guard lock(mutex_);
  return series_;
}

size_t LatencySpikes::reset(Argv events) {
  const std::lock_guard lock(mutex_);
  return std::erase_if(series_, [&](const auto& named) {
    return events.empty() || std::ranges::count(events, named.first) != 0;
  });
}

void Monitors::show(const KnownCommand& command, Argv argv, int database,
                    std::string_view address) {
  if (command.is(kAdmin)) return;
  const int64_t now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  std::string line =
      fmt::format("{}.{:06} [{} {}]", now / 1'000'000, now % 1'000'000, database, address);
  for (size_t index = 0; index < argv.size(); ++index)
    line += ' ' + quote(shown_word(command, argv, index));
  Buffer bytes;
  Reply(bytes, Protocol::kResp2).status(line);
  for_each(0, {}, [&](Mailbox& mailbox) { mailbox.push(bytes.view()); });
}

}  // namespace roarkv
