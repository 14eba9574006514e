#include "server/clients/monitors.h"

#include <chrono>

#include "server/command/secrets.h"

namespace roarkv {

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
