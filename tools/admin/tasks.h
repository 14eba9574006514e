#pragma once

#include <string>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "persistence/rdb/file_writer.h"
#include "persistence/recovery.h"
#include "server/peer/peer_client.h"

// What roarkv-admin does. Each task says what it found on standard output.
namespace roarkv::admin {

// These need a folder that no server holds, and memory for the data that cannot be sealed.
Status check(const std::string& path);
Status repair(const std::string& path);
Status export_rdb(const std::string& path, const std::string& file,
                  const rdb::ExportOptions& options);

// The parts of a repair. The first returns false if no sealed file is damaged.
Result<bool> salvage_sealed_data(Folder& folder);
Status cut_damaged_log(Folder& folder, const Status& failure,
                       const std::optional<LogDamage>& damage);

// Replaces a folder's data with that of another folder, a snapshot or an RDB file. The files that
// it replaces are moved to a new folder inside it.
Status restore(const std::string& source_path, const std::string& path);

// Saves the source's data as the target's snapshot at offset 0, and returns the number of keys.
Result<uint64_t> save_copy(Folder& source, Folder& target);

struct Address {
  std::string host = "127.0.0.1";
  uint16_t port = 6379;
  std::string socket;
  std::string user = "default";
  std::string password;
};

// Makes a data folder of a running server's data.
Status backup(const Address& server, const std::string& path);

// The same for a snapshot that is fetched in another way. `fetch_snapshot` must sync the file.
Status make_backup(const std::string& path, FunctionRef<Status(File&)> fetch_snapshot);

Status download_snapshot(PeerClient& peer, File& file);

// Says on standard error how far long work has come, every second.
void show_progress(std::string_view work, uint64_t done, uint64_t total);

}  // namespace roarkv::admin
