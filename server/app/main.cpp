#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include <systemd/sd-daemon.h>

#include "core/base/messages.h"
#include "core/base/text.h"
#include "persistence/folder.h"
#include "server/config/command_line.h"
#include "server/config/logging.h"
#include "server/server.h"

#ifdef ROARKV_JEMALLOC
#include <jemalloc/jemalloc.h>

// Freed memory goes back to the system within a second. By default a block of 8 MB goes at once,
// and the next BITOP would spend most of its time on page faults.
const char* malloc_conf = "dirty_decay_ms:1000,oversize_threshold:0";
#endif

namespace roarkv {
namespace {

// Giving memory back while the server is idle takes a thread, which would not survive daemonizing.
// The first arena is made before the threshold above is read.
void tune_allocator() {
#ifdef ROARKV_JEMALLOC
  bool on = true;
  mallctl("background_thread", nullptr, nullptr, &on, sizeof on);
  size_t never = SIZE_MAX;
  mallctl("arena.0.oversize_threshold", nullptr, nullptr, &never, sizeof never);
#endif
}

Status check(bool succeeded, std::string_view action) {
  return succeeded ? Status()
                   : fail("cannot {}: {}", action, std::generic_category().message(errno));
}

// The parent stays until the child has started or said why it cannot, and exits accordingly.
// Returns the pipe that the child tells it through.
Result<int> fork_into_background() {
  int ends[2];
  TRY(check(pipe(ends) == 0, "daemonize"));
  const pid_t child = fork();
  TRY(check(child >= 0, "daemonize"));
  close(ends[child == 0 ? 0 : 1]);
  char started = 0;
  if (child != 0) _exit(read(ends[0], &started, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
  setsid();
  return ends[1];
}

Status leave_terminal(int parent) {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
  return check(write(parent, "", 1) == 1, "daemonize");
}

// Raises the limit on open files as far as it goes, and admits no more clients than fit under it.
void fit_clients_to_open_files(Settings& settings) {
  constexpr int64_t kOwnFiles = 32;
  constexpr int64_t kFilesPerThread = 3;
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const int64_t room =
      static_cast<int64_t>(files.rlim_max) - kOwnFiles - kFilesPerThread * settings.threads;
  if (settings.maxclients <= room) return;
  settings.maxclients = std::max<int64_t>(room, 1);
  message::warn("maxclients is lowered to {}: only {} files may be open", settings.maxclients,
                files.rlim_max);
}

// Every thread inherits the mask, so these signals reach sigwait() alone.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Tools such as logrotate rename the file, and then send SIGHUP.
void reopen_log_file(const std::string& path) {
  const Status reopened = send_messages_to(path);
  if (!reopened.ok()) return message::warn("Keeping the old {}", reopened.message());
  message::info("Going on after SIGHUP");
}

[[noreturn]] void exit_with(const Status& status) {
  if (!status.ok()) fmt::print(stderr, "roarkv-server: {}\n", status.message());
  std::fflush(nullptr);
  // Freeing a large keyspace key by key would only delay the exit.
  std::_Exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

// As in Redis, the data folder is where relative paths start.
Status enter_data_folder(Settings& settings) {
  TRY(open_folder(settings.dir, Sharing::kShared));
  TRY(check(chdir(settings.dir.c_str()) == 0, "enter the data folder " + quote(settings.dir)));
  settings.dir = std::filesystem::current_path();
  return {};
}

// Stock config files name one in /var/run, where only root can write. Redis goes on without it too.
bool write_pidfile(const std::string& path) {
  const Status written = check(!(std::ofstream(path) << getpid() << '\n'
                                                     << std::flush)
                                    .fail(),
                               "write the pidfile " + quote(path));
  if (!written.ok()) message::warn("Going on, but {}", written.message());
  return written.ok();
}

Status run(Settings settings) {
  TRY(enter_data_folder(settings));
  const int parent = settings.daemonize ? TRY(fork_into_background()) : -1;
  TRY(send_messages_to(settings.logfile));
  fit_clients_to_open_files(settings);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const sigset_t signals = block_signals();
  tune_allocator();

  Server server = TRY(Server::launch(settings));
  const bool has_pidfile = !settings.pidfile.empty() && write_pidfile(settings.pidfile);
  if (settings.daemonize) TRY(leave_terminal(parent));
  std::thread([&] {
    for (int signal = 0; sigwait(&signals, &signal) == 0;) {
      if (signal == SIGHUP) {
        reopen_log_file(settings.logfile);
        continue;
      }
      message::info("Shutting down on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
      sd_notify(0, "STOPPING=1");
      std::ignore = server.stop();
    }
  }).detach();

  if (server.wait_until_ready().ok()) sd_notify(0, "READY=1");
  const Status outcome = server.wait();
  if (!outcome.ok() && !settings.logfile.empty()) message::error("{}", outcome.message());
  if (has_pidfile) unlink(settings.pidfile.c_str());
  exit_with(outcome);
}

}  // namespace
}  // namespace roarkv

int main(int argc, char** argv) {
  const auto settings = roarkv::read_command_line(argc, argv);
  if (!settings.ok() || !settings->has_value()) roarkv::exit_with(settings.status());
  roarkv::exit_with(roarkv::run(**settings));
}
