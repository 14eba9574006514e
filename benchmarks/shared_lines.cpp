// Counts the cache lines that a request writes and that other threads write too, which limits how
// far many cores can go. The heap is made read-only, so that each store traps, is noted, and is
// then run by a single step. Three executors take turns: two on the same keys, and one on other
// shards. It leaves out sockets, the allocator, and the log's own thread. For x86-64.
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <set>

#include <fmt/core.h>

#include "server/app/node.h"
#include "server/base/system_clock.h"
#include "server/durability/reply_barrier.h"
#include "server/execution/batch.h"

namespace {

constexpr size_t kLine = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHeapSize = 256 << 20;
constexpr greg_t kSingleStep = 0x100;

alignas(kPage) char heap[kHeapSize];
std::atomic<size_t> heap_used = 0;

size_t stored_lines[1 << 20];
std::atomic<size_t> stores = 0;
std::atomic<size_t> stores_stepped = 0;

void protect_page(size_t line, int rights) {
  mprotect(&heap[line * kLine / kPage * kPage], kPage, rights);
}

greg_t& flags_in(void* context) {
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
}

void before_store(int /*signal*/, siginfo_t* info, void* context) {
  const size_t line = (static_cast<char*>(info->si_addr) - heap) / kLine;
  if (line >= kHeapSize / kLine || stores == std::size(stored_lines)) std::abort();
  protect_page(stored_lines[stores++] = line, PROT_READ | PROT_WRITE);
  flags_in(context) |= kSingleStep;
}

void after_store(int /*signal*/, siginfo_t* /*info*/, void* context) {
  while (stores_stepped < stores) protect_page(stored_lines[stores_stepped++], PROT_READ);
  flags_in(context) &= ~kSingleStep;
}

// The line of each store that `work` makes to the heap.
std::vector<size_t> trace(roarkv::FunctionRef<void()> work) {
  for (const auto& [signal, handler] :
       {std::pair(SIGSEGV, &before_store), {SIGTRAP, &after_store}}) {
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO;
    sigaction(signal, &action, nullptr);
  }
  stores = stores_stepped = 0;
  mprotect(heap, kHeapSize, PROT_READ);
  work();
  mprotect(heap, kHeapSize, PROT_READ | PROT_WRITE);
  return {stored_lines, stored_lines + stores};
}

}  // namespace

// Nothing is freed, and no two allocations share a line.
extern "C" {
void* malloc(size_t size) noexcept {
  const size_t rounded = (size / kLine + 1) * kLine;
  const size_t start = heap_used.fetch_add(rounded);
  return start + rounded <= kHeapSize ? &heap[start] : nullptr;
}
void* aligned_alloc(size_t /*alignment*/, size_t size) noexcept { return malloc(size); }
void* calloc(size_t nmemb, size_t size) noexcept { return aligned_alloc(kLine, nmemb * size); }
void* realloc(void* ptr, size_t size) noexcept {
  void* moved = malloc(size);
  return ptr != nullptr && moved != nullptr ? std::memmove(moved, ptr, size) : moved;
}
void free(void* /*ptr*/) noexcept {}
}

namespace roarkv {

// In place of the library's. It stops the clock, or the time that traps take would end turns early.
const double Stopwatch::kCounterPeriod = 1e-12;

namespace {

struct NoHost final : Host {
  void on_progress() override {}
  void request_shutdown(ShutdownRequest /*request*/) override {}
};

// What a connection and its event loop do in a turn.
class Turns {
 public:
  explicit Turns(Node& node) : node_(node), executor_(node.services) {
    client_.join(node.clients, node.users, 0);
  }

  void take(std::string_view requests) {
    input_.append(requests);
    barrier_.begin_turn(node_.journal);
    while (!input_.empty()) batch_.run(client_, input_);
    barrier_.end_turn(node_.journal, client_);
    barrier_.may_send(client_, node_.journal, node_.saver, [] { return true; }, 0);
    client_.output.clear();
    client_.write_replies.clear();
  }

 private:
  Node& node_;
  Executor executor_;
  Batch batch_{executor_};
  Client client_;
  ReplyBarrier barrier_;
  Buffer input_;
};

// Each key is in a shard of its own.
std::string make_requests(const Node& node, std::string_view format, size_t first_shard,
                          size_t count) {
  std::string requests;
  for (size_t shard = first_shard, number = 0; shard < first_shard + count; ++number) {
    char key[16];
    fmt::format_to(key, "key:{:012}", number);
    if (shard_of(node.keyspace.hash({key, sizeof key})) != shard) continue;
    requests += fmt::format(fmt::runtime(format), std::string_view(key, sizeof key));
    ++shard;
  }
  return requests;
}

void count(Node& node, std::string_view format, size_t depth) {
  Turns first(node);
  Turns second(node);
  Turns third(node);
  const std::string requests = make_requests(node, format, 0, depth);
  const std::string elsewhere = make_requests(node, format, depth, depth);
  const auto lines_of = [](Turns& turns, std::string_view turn) {
    for (int round = 0; round < 20; ++round) turns.take(turn);
    return trace([&] { turns.take(turn); });
  };
  first.take(make_requests(node, "SET {} xxx\r\n", 0, 2 * depth));
  const std::vector<size_t> own = lines_of(first, requests);
  const std::vector<size_t> on_same_keys = lines_of(second, requests);
  const std::vector<size_t> on_other_keys = lines_of(third, elsewhere);

  std::multiset<size_t> of_keys;
  std::multiset<size_t> of_all;
  for (const size_t line : own) {
    if (std::ranges::count(on_same_keys, line) == 0) continue;
    (std::ranges::count(on_other_keys, line) != 0 ? of_all : of_keys).insert(line);
  }
  for (const std::multiset<size_t>& lines : {of_keys, of_all}) {
    const auto each = [&](size_t total) { return static_cast<double>(total) / depth; };
    fmt::print(" {:.2g} ({:.2g}) |", each(std::set(lines.begin(), lines.end()).size()),
               each(lines.size()));
  }
}

Status run(const char* path) {
  constexpr std::string_view kSet = "SET {} xxx\r\n";
  struct Load {
    std::string_view title;
    std::string_view format;
    bool logs = false;
    bool feeds = false;
  };
  fmt::print(
      "| Lines (stores) a request | Its key's | Everyone's | At depth 64: its key's | Everyone's "
      "|\n");
  fmt::print("| --- | --- | --- | --- | --- |\n");
  for (const Load& load :
       {Load{"GET", "GET {}\r\n"}, Load{"SET", kSet}, Load{"SET, with the log", kSet, true},
        Load{"SET, with a replica", kSet, false, true}}) {
    Settings settings;
    settings.appendonly = load.logs;
    settings.save.clear();
    settings.loglevel = LogLevel::kWarning;
    const std::unique_ptr<Folder> folder = TRY(open_folder(fmt::format("{}/{}", path, load.title)));
    const SystemClock clock;
    NoHost host;
    const auto node = std::make_unique<Node>(settings, *folder, clock, host);
    TRY(node->users.load(settings));
    TRY(node->load());
    if (load.feeds) node->journal.feed.activate();
    sleep(1);  // For the node's threads to come to rest. A child has none of them.
    std::fflush(stdout);
    if (fork() == 0) {
      fmt::print("| {} |", load.title);
      for (const size_t depth : {1, 64}) count(*node, load.format, depth);
      fmt::print("\n");
      std::fflush(stdout);
      _exit(EXIT_SUCCESS);
    }
    if (int outcome = 0; wait(&outcome) < 0 || outcome != 0) return Error{"the count failed"};
  }
  return {};
}

}  // namespace
}  // namespace roarkv

int main(int argc, char** argv) {
  const roarkv::Status status =
      argc == 2 ? roarkv::run(argv[1]) : roarkv::Error{"give an empty folder"};
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
