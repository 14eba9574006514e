#include "core/base/counted.h"
#include "core/base/text.h"
#include "persistence/data_files.h"
#include "persistence/file_header.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_reader.h"
#include "server/config/settings.h"
#include "server/peer/peer_client.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {

Status download_snapshot(PeerClient& peer, File& file) {
  TRY(peer.ask({"REPLCONF", "rdb-only", "1", "dialect", "roarkv"}));
  TRY(peer.send({"SYNC"}));
  fmt::print(stderr, "Waiting for the server's snapshot\n");
  const std::string header = TRY(peer.read_line());
  const std::optional<uint64_t> size =
      header.starts_with('$') ? parse_decimal<uint64_t>(header.substr(1)) : std::nullopt;
  if (!size) return fail("the server says {}", quote(header));
  for (uint64_t done = 0; done < *size; show_progress("Downloading", done, *size)) {
    if (peer.input.empty()) TRY(peer.receive());
    const std::string_view piece = peer.input.view().substr(0, *size - done);
    TRY(file.write_at(done, piece));
    done += piece.size();
    peer.input.consume(piece.size());
  }
  return file.sync();
}

Status backup(const Address& server, const std::string& path) {
  Settings login;
  login.masteruser = server.user;
  login.masterauth = server.password;
  return make_backup(path, [&](File& file) -> Status {
    PeerClient peer(kNever);
    const Status connected = server.socket.empty() ? peer.connect({server.host, server.port}, login)
                                                   : peer.connect_to_file(server.socket, login);
    if (!connected.ok()) return fail("cannot connect to the server: {}", connected.message());
    return download_snapshot(peer, file);
  });
}

Status make_backup(const std::string& path, FunctionRef<Status(File&)> fetch_snapshot) {
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  const std::string draft(kUnfinishedSnapshot);
  for (const std::string& name : TRY(folder->list())) {
    if (name != draft && name != kBackupMark) return fail("{} is not empty", quote(path));
  }
  TRY(fetch_snapshot(*TRY(folder->create(draft))));

  const std::unique_ptr<Contents> snapshot = TRY(folder->read(draft));
  uint64_t keys = 0;
  const Status verified = visit_snapshot(
      snapshot->bytes(), TableDays::kDropped, [](std::string_view) {},
      [&](int, Entry::Ptr) { return ++keys, Status(); });
  if (!verified.ok())
    return fail("the server did not send a sound roarkv snapshot: {}", verified.message());
  TRY(create_mark(*folder, kBackupMark));
  TRY(folder->rename(
      draft, snapshot_name(TRY(FileHeader::decode(snapshot->bytes(), kSnapshotMagic)).log_offset)));
  TRY(folder->sync());
  fmt::print("Backed up {}, in {} bytes.\n", counted(keys, "key"), snapshot->bytes().size());
  return {};
}

}  // namespace roarkv::admin
