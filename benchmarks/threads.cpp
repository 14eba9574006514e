// Pipelined SETs with no sockets, so that both cores can serve. Prints requests a second on one
// thread and on two, and to stderr where the processor's time went.
#include <cstdlib>
#include <ctime>
#include <thread>

#include <fmt/core.h>

#include "server/app/node.h"
#include "server/base/system_clock.h"
#include "server/execution/batch.h"

namespace roarkv {
namespace {

constexpr size_t kDepth = 64;
constexpr size_t kPipelines = 1 << 15;

struct NoHost final : Host {
  void on_progress() override {}
  void request_shutdown(ShutdownRequest /*request*/) override {}
};

std::vector<std::string> make_pipelines(uint64_t seed, uint64_t keys) {
  Random random(seed);
  std::vector<std::string> pipelines(kPipelines);
  for (std::string& pipeline : pipelines) {
    for (size_t i = 0; i < kDepth; ++i)
      pipeline +=
          fmt::format("*3\r\n$3\r\nSET\r\n$16\r\nkey:{:012}\r\n$3\r\nxxx\r\n", random.below(keys));
  }
  return pipelines;
}

// As an event loop would with 50 connections, it has the log written after every 50 pipelines.
void serve(Node& node, const std::vector<std::string>& pipelines) {
  Executor executor(node.services);
  Batch batch(executor);
  Client client;
  client.join(node.clients, node.users, 0);
  Buffer input;
  for (size_t served = 0; const std::string& pipeline : pipelines) {
    input.append(pipeline);
    while (!input.empty()) batch.run(client, input);
    CHECK(client.output.size() == kDepth * std::size("OK\r\n"));
    client.output.clear();
    client.write_replies.clear();
    if (++served % 50 == 0 && node.journal.log.enabled()) node.journal.log.flush();
  }
}

double nanoseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return 1e9 * static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec);
}

// The other threads are the log's. They have a core to themselves only while one thread serves.
double requests_a_second(Node& node, std::span<const std::vector<std::string>> loads) {
  const auto requests = static_cast<double>(loads.size() * kPipelines * kDepth);
  const double used_before = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
  std::atomic<double> serving = 0;
  Stopwatch stopwatch;
  {
    std::vector<std::jthread> threads;
    for (const auto& load : loads) {
      threads.emplace_back([&] {
        serve(node, load);
        serving += nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
      });
    }
  }
  const auto elapsed = static_cast<double>(stopwatch.restart());
  const double others = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID) - used_before - serving;
  fmt::print(stderr, "{} serving: {:.0f} ns of CPU a request, and {:.1f} on other threads\n",
             loads.size(), serving / requests, others / requests);
  return 1e9 * requests / elapsed;
}

Status run(const char* path, bool logs, uint64_t keys) {
  Settings settings;
  settings.appendonly = logs;
  settings.auto_aof_rewrite_percentage = 0;
  settings.save.clear();
  settings.loglevel = LogLevel::kWarning;
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  const SystemClock clock;
  NoHost host;
  Node node(settings, *folder, clock, host);
  TRY(node.users.load(settings));
  TRY(node.load());
  const std::array loads{make_pipelines(1, keys), make_pipelines(2, keys)};
  requests_a_second(node, loads);
  for (int round = 0; round < 5; ++round) {
    const double one = requests_a_second(node, std::span(loads).first(1));
    fmt::print("{:.0f} {:.0f}\n", one, requests_a_second(node, loads));
  }
  return {};
}

}  // namespace
}  // namespace roarkv

int main(int argc, char** argv) {
  const roarkv::Status status =
      argc == 4
          ? roarkv::run(argv[1], argv[2] == std::string_view("yes"),
                        roarkv::parse_integer(argv[3]).value_or(1))
          : roarkv::Error{"give an empty folder, yes or no for the log, and a number of keys"};
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
