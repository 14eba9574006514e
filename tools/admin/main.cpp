#include <chrono>

#include <CLI/CLI.hpp>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "server/base/version.h"
#include "server/config/directives.h"
#include "server/config/flags.h"
#include "server/config/manual.h"
#include "server/config/syntax.h"
#include "tools/admin/cluster.h"
#include "tools/admin/tasks.h"

void roarkv::admin::show_progress(std::string_view work, uint64_t done, uint64_t total) {
  using std::chrono::steady_clock;
  static steady_clock::time_point shown = steady_clock::now();
  if (steady_clock::now() - shown < std::chrono::seconds(1)) return;
  shown = steady_clock::now();
  fmt::print(stderr, "{}: {}%\n", work, 100 * done / std::max<uint64_t>(total, 1));
}

namespace roarkv::admin {
namespace {

struct ClusterArguments {
  Settings settings;
  std::vector<std::string> nodes;
  std::string node;
  std::string sibling;
  std::string folder;
  std::vector<std::string> folders;
  size_t replicas = 0;
  bool force = false;
};

void add_cluster_options(CLI::App& task, Settings& settings) {
  const char* group = "Reaching etcd";
  const auto directive = [&](const std::string& flag, std::string_view name, const char* summary) {
    const Directive& row = *find_directive(name);
    const auto apply = [&settings, &row, flag](const std::string& text) {
      if (const Status parsed = row.parse(settings, text); !parsed.ok())
        throw CLI::ValidationError(flag, std::string(parsed.message()));
    };
    return task.add_option_function<std::string>(flag, apply, summary)
        ->type_name(flag.ends_with("-file") ? "FILE" : "TEXT")
        ->group(group);
  };
  directive("--etcd", "cluster-etcd", "Its URLs, as in the servers' cluster-etcd.")
      ->required()
      ->envname("ROARKV_ETCD");
  directive("--name", "cluster-name", "The cluster's name, as in the servers' cluster-name.");
  directive("--etcd-user", "cluster-etcd-user", "The user to log in as.");
  directive("--etcd-password", "cluster-etcd-password", "That user's password.")
      ->envname("ROARKV_ETCD_PASSWORD");
  directive("--etcd-ca-file", "cluster-etcd-ca-file", "The authority of etcd's certificate.");
  directive("--etcd-cert-file", "cluster-etcd-cert-file", "A certificate to show to etcd.");
  directive("--etcd-key-file", "cluster-etcd-key-file", "That certificate's key.");

  group = "Reaching the nodes";
  directive("--user", "masteruser", "The user to log in as.");
  directive("--password", "masterauth", "That user's password.")->envname("ROARKV_PASSWORD");
  directive("--tls-ca-cert-file", "tls-ca-cert-file",
            "The authority of the nodes' certificates. This turns TLS on.")
      ->each([&settings](const std::string&) { settings.tls_replication = true; });
  directive("--tls-cert-file", "tls-cert-file", "A certificate to show to the nodes.");
  directive("--tls-key-file", "tls-key-file", "That certificate's key.");
}

void add_cluster_tasks(CLI::App& app, ClusterArguments& given, Status& status) {
  CLI::App* cluster = app.add_subcommand("cluster", "Creates, inspects and reshapes a cluster.");
  cluster->require_subcommand(1)->group("Clusters");
  const char* group = "Setting up and watching";
  using Run = std::function<Status(ClusterAdmin&)>;
  const auto unguarded_task = [&](const char* name, const char* summary, const Run& run) {
    CLI::App* command = cluster->add_subcommand(name, summary)->callback([&given, &status, run] {
      ClusterAdmin admin(given.settings);
      status = run(admin);
    });
    add_cluster_options(*command, given.settings);
    return command->group(group);
  };
  const auto task = [&](const char* name, const char* summary, const Run& run) {
    return unguarded_task(name, summary, [run](ClusterAdmin& admin) -> Status {
      TRY(admin.refuse_rollback());
      return run(admin);
    });
  };
  const auto on_node = [&](CLI::App* command) {
    command->add_option("node", given.node, "Its host:port.")->required();
    return command;
  };

  CLI::App* creating = task("create", "Makes a cluster of empty nodes.", [&](ClusterAdmin& admin) {
    return admin.create(given.nodes, given.replicas);
  });
  creating->add_option("nodes", given.nodes, "Each host:port, the primaries first.")->required();
  creating->add_option("--replicas", given.replicas, "For each primary.")->capture_default_str();
  task("status", "Lists the shards and nodes.", &ClusterAdmin::check_health);

  group = "Reshaping";
  on_node(task("add-node", "Adds an empty node, as a new shard or as a replica.",
               [&](ClusterAdmin& admin) { return admin.add_node(given.node, given.sibling); }))
      ->add_option("--replica-of", given.sibling, "Any node of the shard that it joins.");
  constexpr const char* kDeletesStrays = "Delete stray keys in the slots that a shard is to get.";
  on_node(task("remove-node", "Takes a node out, once others have its role or slots.",
               [&](ClusterAdmin& admin) { return admin.remove_node(given.node, given.force); }))
      ->add_flag("--force", given.force, kDeletesStrays);
  task("rebalance", "Moves slots until the shards have equal shares.", [&](ClusterAdmin& admin) {
    return admin.rebalance(given.force);
  })->add_flag("--force", given.force, kDeletesStrays);
  task("cancel-move", "Stops moving slots, and takes back those that are half moved.",
       [&](ClusterAdmin& admin) { return admin.cancel_move(given.force); })
      ->add_flag("--force", given.force,
                 "Give up the keys that have reached a shard that is down.");
  on_node(task("failover", "Makes a replica its shard's primary.", [&](ClusterAdmin& admin) {
    return admin.fail_over(given.node, given.force);
  }))->add_flag("--force", given.force, "Even if nodes that are down may hold later writes.");

  group = "Backup and recovery";
  CLI::App* backing_up = task("backup", "Copies every shard's data into a new folder.",
                              [&](ClusterAdmin& admin) { return admin.backup(given.folder); });
  backing_up->add_option("folder", given.folder, "The folder to make.")
      ->type_name("DIR")
      ->required();
  CLI::App* restoring = task("restore", "Loads a backup into an empty cluster of any shape.",
                             [&](ClusterAdmin& admin) { return admin.restore(given.folders); });
  restoring->add_option("folders", given.folders, "A cluster's backup, or single servers' backups.")
      ->required()
      ->check(CLI::ExistingDirectory);
  CLI::App* rebuilding =
      unguarded_task("rebuild", "Writes etcd's state anew from what the nodes have saved.",
                     [&](ClusterAdmin& admin) { return admin.rebuild(given.force); });
  rebuilding->add_flag("--force", given.force, "Even if nodes are down, or disagree.");
}

}  // namespace
}  // namespace roarkv::admin

int main(int argc, char** argv) try {
  using namespace roarkv;
  spdlog::set_default_logger(spdlog::stdout_logger_mt("roarkv"));
  spdlog::set_pattern("%v");

  CLI::App app(
      "Checks, repairs, exports, backs up and restores roarkv's data, and runs its clusters.",
      "roarkv-admin");
  app.set_version_flag("-v,--version", std::string(version()));
  add_manual_option(app);
  app.require_subcommand(1);
  const char* group = "A stopped server's data";
  std::string folder;
  Status status;
  const auto task = [&](const char* name, const char* summary, const std::function<Status()>& run) {
    CLI::App* command = app.add_subcommand(name, summary)->group(group)->callback([&status, run] {
      status = run();
    });
    return std::pair(command,
                     command->add_option("folder", folder, "The data folder.")->required());
  };

  task("check", "Loads a data folder without changing it, and says what is damaged.", [&] {
    return admin::check(folder);
  }).second->check(CLI::ExistingDirectory);
  task("repair", "Drops damaged sealed data and log records, and says what is lost.", [&] {
    return admin::repair(folder);
  }).second->check(CLI::ExistingDirectory);

  std::string file;
  rdb::ExportOptions options;
  const auto [exporting, source] =
      task("export-rdb", "Writes a data folder as a file that Redis loads.",
           [&] { return admin::export_rdb(folder, file, options); });
  source->check(CLI::ExistingDirectory);
  exporting->add_option("file", file, "The RDB file to write.")->type_name("FILE")->required();
  exporting->add_flag("--skip-indexes", options.skip_indexes,
                      "Leave out integer indexes, which Redis cannot hold.");
  exporting->add_flag("--skip-tables", options.skip_tables,
                      "Leave out tables, which Redis cannot hold.");
  exporting->add_flag("--bitmaps-as-strings", options.bitmaps_as_strings,
                      "Write roaring keys as string bitmaps, for a Redis without redis-roaring.");
  exporting
      ->add_option_function<std::string>(
          "--target",
          [&](const std::string& name) {
            options.target =
                static_cast<rdb::Target>(*syntax::parse_choice(name, rdb::kTargetNames));
          },
          "The server that will load the file. Only some streams need this.")
      ->check(CLI::IsMember(
          std::vector<std::string>(std::begin(rdb::kTargetNames), std::end(rdb::kTargetNames))));

  CLI::App* restoring =
      app.add_subcommand("restore", "Replaces a folder's data, and sets its old files aside.")
          ->group(group)
          ->callback([&] { status = admin::restore(file, folder); });
  restoring->add_option("source", file, "A backup or other data folder, a snapshot or an RDB file.")
      ->required()
      ->check(CLI::ExistingPath);
  restoring->add_option("folder", folder, "The data folder.")->type_name("DIR")->required();

  group = "A running server";
  admin::Address server;
  const auto [backing_up, copy] =
      task("backup", "Copies a running server's data into a new data folder.",
           [&] { return admin::backup(server, folder); });
  copy->type_name("DIR");
  backing_up->option_defaults()->group("Reaching the server");
  backing_up->add_option("--host", server.host, "The server's address.")->capture_default_str();
  backing_up->add_option("--port", server.port, "Its plain TCP port.")->capture_default_str();
  backing_up->add_option("--socket", server.socket, "Its Unix socket, in place of those.")
      ->type_name("PATH");
  backing_up->add_option("--user", server.user, "A user who may run SYNC and REPLCONF.")
      ->capture_default_str();
  backing_up->add_option("--password", server.password, "That user's password.")
      ->envname("ROARKV_PASSWORD");

  admin::ClusterArguments cluster;
  admin::add_cluster_tasks(app, cluster, status);
  app.footer("Each subcommand has its own --help.");  // Last, or they would inherit it.

  refuse_flags_as_values(app, std::span(argv, argc));
  CLI11_PARSE(app, argc, argv);
  if (!status.ok()) fmt::print(stderr, "roarkv-admin: {}\n", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "roarkv-admin: %s\n", error.what());
  return EXIT_FAILURE;
}
