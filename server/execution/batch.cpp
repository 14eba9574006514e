#include "server/execution/batch.h"

namespace roarkv {
namespace {

constexpr size_t kBatchSize = Executor::kMostTogether;

// A turn ends after this much, so that one client cannot starve the others.
constexpr size_t kTurnRequests = 1024;
constexpr size_t kTurnOutput = 256 << 10;
constexpr int64_t kTurnNanoseconds = 2'000'000;

constexpr RequestParser::Limits kLimitsBeforeAuth{.arguments = 10, .argument_size = 16 << 10};

RequestParser::Limits parser_limits(const Client& client, const Settings& settings) {
  if (!client.authenticated) return kLimitsBeforeAuth;
  return {.argument_size = client.brings_slots() ? INT64_MAX : settings.proto_max_bulk_len};
}

}  // namespace

bool Batch::run(Client& client, Buffer& input) {
  if (client.peer != nullptr && client.peer->is_downloading(client))
    return client.peer->continue_download(client, kTurnOutput), false;
  const bool needs_input = run_requests(client, input);
  if (!client.is_replica()) return needs_input;
  return !client.peer->continue_feed(client, kTurnOutput, executor_.context().clock.now()) &&
         needs_input;
}

bool Batch::must_stop(const Client& client) const {
  return client.suspension != nullptr || client.closing || client.output.size() >= kTurnOutput ||
         executor_.busy_nanoseconds() > turn_ends_;
}

bool Batch::run_requests(Client& client, Buffer& input) {
  executor_.refresh_settings();
  client.refresh_user(executor_.context().users);
  turn_ends_ = executor_.busy_nanoseconds() + kTurnNanoseconds;
  for (size_t ran = 0; ran < kTurnRequests && !must_stop(client); ran += ends_.size()) {
    if (input.empty()) return true;
    const char* error = parse(client, input.view());
    if (ends_.empty()) {
      if (error == nullptr) return true;
      Reply(client.output, client.protocol).error("ERR", fmt::format("Protocol error: {}", error));
      client.closing = true;
      break;
    }
    prepare(client);
    executor_.start_timing();
    size_t done = 0;
    while (done < requests_.size() && !must_stop(client)) {
      const std::span<const Request> rest = std::span(requests_).subspan(done);
      const size_t together = executor_.execute_together(client, rest);
      if (together == 0 && client.suspension != nullptr) break;  // The first has been offloaded.
      if (together == 0 && !rest[0].argv.empty() && !executor_.execute(client, rest[0])) break;
      done += std::max<size_t>(together, 1);
    }
    if (done != 0) input.consume(ends_[done - 1].input);
    // The parser may have begun a request that is not the next one any more.
    if (done < requests_.size()) return client.parser = {}, false;
  }
  return false;
}

const char* Batch::parse(Client& client, std::string_view input) {
  constexpr size_t kMostArgumentsKept = 64 << 10;
  if (arguments_.views.capacity() > kMostArgumentsKept) arguments_ = {};
  arguments_.clear();
  ends_.clear();
  // Until AUTH has run, the limits of the next request are not known.
  const size_t most = client.authenticated ? kBatchSize : 1;
  const RequestParser::Limits limits = parser_limits(client, executor_.settings());
  for (size_t parsed = 0; ends_.size() < most && parsed < input.size();) {
    const auto [consumed, error] = client.parser.parse(input.substr(parsed), limits, arguments_);
    if (consumed == 0) return error;
    parsed += consumed;
    ends_.push_back({parsed, arguments_.views.size()});
  }
  return nullptr;
}

// From here on, and so in logs, monitors and replicas, a renamed command has its own name.
void Batch::restore_names() {
  for (const Request& request : requests_) {
    if (request.command != nullptr)
      arguments_.views[request.argv.data() - arguments_.views.data()] =
          request.command->first_name();
  }
}

void Batch::prepare(const Client& client) {
  const ExecutionContext& context = executor_.context();
  requests_.resize(ends_.size());
  const Request none;
  size_t first = 0;
  for (size_t at = 0; at < ends_.size(); first = ends_[at++].argument) {
    const Argv argv = Argv(arguments_.views).subspan(first, ends_[at].argument - first);
    const Request& before = at == 0 ? none : requests_[at - 1];
    // Made in place, since a copy would wait for the stores of its fields.
    const Request& request =
        *new (&requests_[at]) Request(argv.empty() ? Request() : executor_.prepare(argv, before));
    if (request.key_hash != 0) context.keyspace.prefetch_shard(client.database, request.key_hash);
  }
  if (context.client_commands.has_new_names()) [[unlikely]]
    restore_names();
  executor_.prefetch(client, requests_);
}

}  // namespace roarkv
