#include "persistence/rdb/payload.h"
#include "server/command/call.h"
#include "server/command/whole_value.h"
#include "server/peer/peer_client.h"

namespace roarkv {
namespace {

constexpr size_t kKeyPosition = 3;
constexpr size_t kFirstOption = 6;

struct Options {
  bool copy = false;
  bool replace = false;
  std::string_view user;
  std::string_view password;
  Argv keys;
};

Result<Options> parse_options(Argv argv) {
  Options options{.keys = argv.subspan(kKeyPosition, 1)};
  for (Args args(argv, kFirstOption); !args.done();) {
    if (args.accept("AUTH")) {
      options.password = TRY(args.next());
    } else if (args.accept("AUTH2")) {
      options.user = TRY(args.next());
      options.password = TRY(args.next());
    } else if (args.accept("KEYS")) {
      if (!argv[kKeyPosition].empty()) {
        return Error{
            "When using MIGRATE KEYS option, the key argument must be set to the empty string"};
      }
      options.keys = args.take(args.left());
    } else if (!args.accept_flag({{"COPY", &options.copy}, {"REPLACE", &options.replace}})) {
      return kSyntaxError;
    }
  }
  return options;
}

void find_keys(Argv argv, FunctionRef<void(size_t)> found) {
  const Result<Options> options = parse_options(argv);
  for (const std::string_view& key : options.ok() ? options->keys : Argv())
    found(&key - argv.data());
}

Status explain(const Status& failure) {
  return failure.message().starts_with(failure.code())
             ? fail("Target instance replied with error: {}", failure.message())
             : fail_as("IOERR", "error or timeout talking to target instance: {}",
                       failure.message());
}

// Writers of the keys wait while the other server takes them.
Status migrate(Call& call) {
  const Options options = TRY(parse_options(call.args.all()));
  const Endpoint target{std::string(call.args[1]), TRY(to_integer(call.args[2]))};
  const int64_t database = TRY(to_integer(call.args[4]));
  const Time timeout = TRY(to_integer(call.args[5]));
  std::vector<std::string_view> keys;
  std::ranges::copy_if(options.keys, std::back_inserter(keys),
                       [&](std::string_view key) { return call.db.find(key) != nullptr; });
  if (keys.empty()) return call.reply.status("NOKEY");
  for (const std::string_view key : keys)
    TRY(check_fits_in_memory(*call.db.find(key), call.settings()));
  TRY(call.offload_once(0));
  // It cannot start again once it has sent a key.
  const SealedReads reads(SealedReads::Wait::kForDisk);

  Settings settings = call.settings();
  settings.masteruser = options.user;
  settings.masterauth = options.password;
  const Cancellation* cancellation = call.cancellation();
  PeerClient peer(timeout > 0 ? timeout : 1000,
                  [&] { return cancellation == nullptr || !cancellation->requested; });
  const auto send = [&]() -> Status {
    TRY(peer.connect(target, settings));
    TRY(peer.ask({"SELECT", IntegerText(database)}));
    for (const std::string_view key : keys) {
      const Entry& entry = *call.db.find(key);
      const IntegerText life(
          entry.deadline() == kNever ? 0 : std::max<Time>(entry.deadline() - call.db.now(), 1));
      const std::string payload = rdb::dump_payload(entry, settings.rdb_target);
      const std::string_view verb = settings.cluster_enabled ? "RESTORE-ASKING" : "RESTORE";
      TRY(options.replace ? peer.send({verb, key, life, payload, "REPLACE"})
                          : peer.send({verb, key, life, payload}));
    }
    return {};
  };
  Status failure = send();
  if (!failure.ok()) return explain(failure);

  // The keys that have arrived are deleted even if others have not, so the error is only a reply.
  for (const std::string_view key : keys) {
    Status taken = peer.read_reply().status();
    if (taken.ok() && !options.copy && call.db.erase(key)) call.log_as({"DEL", key});
    if (taken.ok()) continue;
    failure = explain(taken);
    if (failure.code() == "IOERR") break;
  }
  return failure.ok() ? call.reply.ok() : call.reply.error(failure.code(), failure.message());
}

constexpr Command kCommands[] = {
    {.name = "migrate",
     .arity = -6,
     .flags = kWrite | kDangerous | kSecret,
     .keys = {.find = find_keys},
     .use = {kAccess | kDelete},
     .run = migrate,
     .syntax = "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | "
               "AUTH2 username password] [KEYS key ...]",
     .summary = "Moves keys to another server."},
};

}  // namespace

Family migrate_commands() { return {"generic", kCommands}; }

}  // namespace roarkv
