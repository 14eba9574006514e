#include "server/server.h"

#include <deque>
#include <filesystem>
#include <future>

#include "core/base/messages.h"
#include "persistence/outdated.h"
#include "server/app/node.h"
#include "server/base/system_clock.h"
#include "server/base/version.h"
#include "server/cluster/cluster.h"
#include "server/config/config_file.h"
#include "server/monitoring/metrics.h"
#include "server/network/network.h"
#include "server/peer/tls.h"

namespace roarkv {

using namespace std::chrono_literals;

namespace {

Status fit_to_cluster(Settings& settings) {
  if (settings.cluster_enabled == settings.cluster_etcd.empty())
    return Error{"cluster-enabled and cluster-etcd need each other"};
  if (!settings.cluster_enabled) return {};
  if (settings.replicaof)
    return Error{"replicaof is not for a cluster, where etcd gives the roles"};
  if (settings.port_for_peers() == 0 || settings.bind.empty())
    return Error{"cluster-enabled needs a port, or tls-port with tls-replication"};
  settings.databases = 1;
  return check_cluster_directives(settings);
}

}  // namespace

// Owns the parts, and takes them from loading to shutdown on a thread of its own.
class Server::Running final : public Host {
 public:
  Running(const Settings& settings, std::unique_ptr<Folder> folder)
      : folder_(std::move(folder)), node_(std::in_place, settings, *folder_, clock_, *this) {
    const std::lock_guard lock(network_mutex_);
    network_ = std::make_unique<Network>(node_->services, [this] { node_->tick(); });
  }

  ~Running() override {
    request_shutdown({.force = true});
    if (thread_.joinable()) thread_.join();
    close_network();
  }

  Status launch(Settings settings) {
    TRY(node_->rename_commands());
    TRY(node_->users.load(settings));
    if (node_->cluster != nullptr) TRY(node_->cluster->identify());
    settings.tls_context = TRY(make_tls_context(settings));
    settings.port = port_ = TRY(network_->listen(settings));
    if (settings.metrics_port != 0 || !settings.health_socket.empty())
      TRY(metrics_.emplace(node_->services).listen(settings));
    TRY(settings.persists() ? revive_outdated_files(*folder_) : retire_outdated_files(*folder_));
    report_ignored(settings);
    node_->config.replace(settings);
    message::info("roarkv {} is starting, with {} threads and its data in {}", version(),
                  settings.threads, quote(settings.dir));
    thread_ = std::thread([this] { finish(serve()); });
    return {};
  }

  uint16_t port() const { return port_; }

  Status wait_until(FunctionRef<bool()> done) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return outcome_ || done(); });
    return outcome_ ? outcome_->copy() : Status();
  }
  Status wait_until_ready() {
    return wait_until([this] { return ready_; });
  }

  Status stop() {
    Status refusal;
    request_shutdown(
        {.on_failure = [&](const Status& status) { announce([&] { refusal = status.copy(); }); }});
    TRY(wait_until([&] { return !refusal.ok(); }));
    return refusal;
  }

  void request_shutdown(ShutdownRequest request) override {
    node_->progress.cancelled = true;
    if (request.force || request.save == false) request.force |= node_->interpreter.abandon();
    announce([&] { requests_.push_back(std::move(request)); });
  }

  void on_progress() override {
    const std::lock_guard lock(network_mutex_);
    if (network_) network_->on_progress();
  }

 private:
  Status serve() {
    // A small data set is loaded before its first client can be told LOADING.
    std::future<Status> loading = std::async(std::launch::async, [this] { return node_->load(); });
    loading.wait_for(250ms);
    network_->resume();
    while (loading.wait_for(5s) == std::future_status::timeout) {
      message::info("Loaded {} of {} bytes", node_->progress.loaded_bytes.load(),
                    node_->progress.total_bytes.load());
    }
    if (Status loaded = loading.get(); !loaded.ok()) {
      return node_->progress.cancelled ? Status() : std::move(loaded);
    }
    message::info("Ready to accept connections{}",
                  port_ != 0 ? fmt::format(" on port {}", port_) : "");
    announce([this] { ready_ = true; });

    for (;;) {
      const ShutdownRequest request = next_request();
      node_->pause.begin_between_commands(Pause::kWrites, node_->keyspace);
      node_->follower.stop();
      if (!request.now) wait_for_replicas();
      // A script must not begin after this, since nobody could stop it once the network is paused.
      node_->pause.begin_between_commands(Pause::kEverything, node_->keyspace);
      network_->pause();
      Status persisted = node_->persist(request.save);
      if (persisted.ok()) node_->keep_position();
      if (persisted.ok() || request.force) return persisted;
      node_->pause.end(Pause::kEverything);
      node_->pause.end(Pause::kWrites);
      node_->follower.start(node_->name());
      message::error("Not shutting down, because the data is not saved: {}", persisted.message());
      if (request.on_failure) request.on_failure(persisted);
      network_->resume();
    }
  }

  // Also for those that are still copying, since one of them may have to take over.
  void wait_for_replicas() {
    const Time deadline = clock_.now() + node_->config.get()->shutdown_timeout * 1000;
    node_->journal.replica_waits.block_until([&] {
      const Feed::Report feed = node_->journal.feed.report();
      const auto behind = std::ranges::find_if(feed.replicas, [&](const Replica& replica) {
        return !replica.online || replica.held < feed.end.offset ||
               (node_->cluster != nullptr && node_->cluster->is_unrecorded(replica));
      });
      if (behind == feed.replicas.end()) return true;
      if (clock_.now() < deadline) return false;
      message::warn("The replica at {} port {} has not caught up within shutdown-timeout",
                    quote(behind->address), behind->port);
      return true;
    });
  }

  ShutdownRequest next_request() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !requests_.empty(); });
    ShutdownRequest request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

  void finish(Status outcome) {
    close_network();
    node_->close();
    if (!ready_ || node_->saver.report().unsaved_changes == 0) unmark_outdated_files(*folder_);
    folder_.reset();
    if (outcome.ok()) message::info("Stopped");
    announce([&] { outcome_ = std::move(outcome); });
  }

  void close_network() {
    metrics_.reset();
    if (network_) network_->pause();
    const std::lock_guard lock(network_mutex_);
    network_.reset();
  }

  void announce(FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  std::mutex mutex_;  // Guards the next three.
  bool ready_ = false;
  std::deque<ShutdownRequest> requests_;
  std::optional<Status> outcome_;
  std::condition_variable changed_;

  SystemClock clock_;
  uint16_t port_ = 0;
  std::mutex network_mutex_;  // Keeps the log's threads off a network that is going away.
  std::unique_ptr<Network> network_;
  std::unique_ptr<Folder> folder_;
  std::optional<Node> node_;
  std::optional<MetricsServer> metrics_;
  std::thread thread_;
};

Result<Server> Server::start(const Directives& directives) {
  Settings settings;
  for (const auto& [name, value] : directives) {
    const Directive* directive = find_directive(name);
    if (directive == nullptr) return fail("unknown directive {}", quote(name));
    if (directive->scope == Directive::kProcess)
      return fail("{} is not for an embedded server", directive->name);
    TRY(apply_words(*directive, std::span(&value, 1), settings));
  }
  Server server = TRY(launch(std::move(settings)));
  TRY(server.wait_until_ready());
  return server;
}

Result<Server> Server::launch(Settings settings) {
  TRY(fit_to_cluster(settings));
  std::unique_ptr<Folder> folder = TRY(open_folder(settings.dir));
  settings.dir = std::filesystem::canonical(settings.dir);
  auto running = std::make_unique<Running>(settings, std::move(folder));
  TRY(running->launch(std::move(settings)));
  return Server(std::move(running));
}

Server::Server(std::unique_ptr<Running> running) : running_(std::move(running)) {}
Server::Server(Server&&) noexcept = default;
Server::~Server() = default;

uint16_t Server::port() const { return running_->port(); }
Status Server::wait_until_ready() { return running_->wait_until_ready(); }
Status Server::stop() { return running_->stop(); }
Status Server::wait() {
  return running_->wait_until([] { return false; });
}

}  // namespace roarkv
