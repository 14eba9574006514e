// Downloading all of the data, as `redis-cli --rdb` and `roarkv-admin backup` do.
#include "persistence/rdb/file_writer.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_reader.h"
#include "server/dispatch/client.h"
#include "server/node.h"

namespace roarkv {
namespace {

Status replconf(Call& call) {
  if (call.args.left() % 2 != 0) return kSyntaxError;
  SyncWishes wishes = call.client.sync_wishes;
  while (!call.args.done()) {
    if (call.args.accept("rdb-only")) {
      wishes.file_only = TRY(call.args.next_integer(0, 1, kNotAnInteger)) == 1;
    } else if (call.args.accept("rdb-filter-only")) {
      if (!call.args.accept("functions"))
        return fail("Unsupported rdb-filter-only option: {}", call.args.take());
      wishes.libraries_only = true;
    } else if (call.args.accept("capa")) {
      wishes.own_format |= equals_ignoring_case(call.args.take(), "roarkv");
    } else {
      return fail("Unrecognized REPLCONF option: {}", call.args.take());
    }
  }
  call.client.sync_wishes = wishes;
  return call.reply.ok();
}

// On the saver's thread, so that no other snapshot replaces this one meanwhile.
Result<std::unique_ptr<Contents>> prepare_file(Node& node, SyncWishes wishes) {
  std::unique_ptr<Contents> snapshot = TRY(node.folder.read(node.saver.latest_snapshot()));
  if (wishes.own_format) return snapshot;
  const std::string name(kDownload);
  rdb::FileWriter out(node.folder, name, {});
  TRY(visit_snapshot(
      snapshot->bytes(), [&](std::string_view source) { out.add_library(source); },
      [&](int database, Entry::Ptr entry) {
        return wishes.libraries_only ? Status() : out.add(database, *entry);
      }));
  TRY(out.finish());
  std::unique_ptr<Contents> file = TRY(node.folder.read(name));
  TRY(node.folder.remove(name));
  return file;
}

Status sync(Call& call) {
  const SyncWishes wishes = call.client.sync_wishes;
  if (!wishes.file_only)
    return Error{"there is no replication: send REPLCONF rdb-only 1 to download the data"};
  Node& node = call.node();
  node.saver.schedule(Saver::Purpose::kSave, [&node, wishes,
                                              suspension = call.suspend()](const Status& saved) {
    Result<std::unique_ptr<Contents>> file = saved.ok() ? prepare_file(node, wishes) : saved.copy();
    if (!file.ok()) return void(suspension->finish([&](Reply&) { return file.status().copy(); }));
    const std::string header = fmt::format("${}\r\n", (*file)->bytes().size());
    suspension->finish([&](Reply& reply) { return reply.raw(header); }, std::move(*file));
  });
  return {};
}

constexpr uint32_t kSyncing = kAdmin | kNotInMulti | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "replconf",
     .arity = -1,
     .flags = kSyncing | kWhileLoading,
     .run = replconf,
     .syntax = "[option value ...]",
     .summary = "Says what SYNC should send."},
    {.name = "sync",
     .arity = 1,
     .flags = kSyncing,
     .run = sync,
     .summary = "Saves a snapshot, sends it as an RDB file, and closes the connection."},
};

}  // namespace

Family sync_commands() { return {"server", kCommands}; }

}  // namespace roarkv
