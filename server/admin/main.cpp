#include <chrono>

#include <CLI/CLI.hpp>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "server/admin/tasks.h"
#include "server/version.h"

void roarkv::admin::show_progress(std::string_view work, uint64_t done, uint64_t total) {
  using std::chrono::steady_clock;
  static steady_clock::time_point shown = steady_clock::now();
  if (steady_clock::now() - shown < std::chrono::seconds(1)) return;
  shown = steady_clock::now();
  fmt::print(stderr, "{}: {}%\n", work, 100 * done / std::max<uint64_t>(total, 1));
}

int main(int argc, char** argv) try {
  using namespace roarkv;
  spdlog::set_default_logger(spdlog::stdout_logger_mt("roarkv"));
  spdlog::set_pattern("%v");

  CLI::App app("Checks, repairs, exports and backs up roarkv's data.", "roarkv-admin");
  app.set_version_flag("-v,--version", std::string(version()));
  app.require_subcommand(1);
  std::string folder;
  Status status;
  const auto task = [&](const char* name, const char* summary, const std::function<Status()>& run) {
    CLI::App* command =
        app.add_subcommand(name, summary)->callback([&status, run] { status = run(); });
    return std::pair(command,
                     command->add_option("folder", folder, "The data folder.")->required());
  };

  task("check", "Loads a data folder without changing it, and says what is damaged.", [&] {
    return admin::check(folder);
  }).second->check(CLI::ExistingDirectory);
  task("repair", "Cuts the log at its damage, keeps a copy, and says what is lost.", [&] {
    return admin::repair(folder);
  }).second->check(CLI::ExistingDirectory);

  std::string file;
  rdb::ExportOptions options;
  const auto [exporting, source] =
      task("export-rdb", "Writes a data folder as a file that Redis loads.",
           [&] { return admin::export_rdb(folder, file, options); });
  source->check(CLI::ExistingDirectory);
  exporting->add_option("file", file, "The RDB file to write.")->required();
  exporting->add_flag("--skip-indexes", options.skip_indexes,
                      "Leave out integer indexes, which Redis cannot hold.");
  exporting->add_flag("--bitmaps-as-strings", options.bitmaps_as_strings,
                      "Write roaring keys as string bitmaps, for a Redis without redis-roaring.");

  admin::Address server;
  CLI::App* backing_up =
      task("backup", "Copies a running server's data into a new data folder.", [&] {
        return admin::backup(server, folder);
      }).first;
  backing_up->add_option("--host", server.host, "The server's address.")->capture_default_str();
  backing_up->add_option("--port", server.port, "Its plain TCP port.")->capture_default_str();
  backing_up->add_option("--socket", server.socket, "Its Unix socket, in place of those.");
  backing_up->add_option("--user", server.user, "A user who may run SYNC and REPLCONF.")
      ->capture_default_str();
  backing_up->add_option("--password", server.password, "That user's password.")
      ->envname("ROARKV_PASSWORD");

  CLI11_PARSE(app, argc, argv);
  if (!status.ok()) fmt::print(stderr, "roarkv-admin: {}\n", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "roarkv-admin: %s\n", error.what());
  return EXIT_FAILURE;
}
