#include <csignal>

#include <CLI/CLI.hpp>

#include "server/base/version.h"
#include "server/config/flags.h"
#include "server/config/manual.h"
#include "tools/client/tasks.h"
#include "tools/client/unicode.h"

namespace roarkv::client {
namespace {

// redis-cli's options, which may stand before or after the subcommand.
void add_server_options(CLI::App& app, ServerOptions& server) {
  app.option_defaults()->group("Server");
  const auto apply_url = [&server](const std::string& url) {
    if (const Status applied = server.apply_url(url); !applied.ok())
      throw CLI::ValidationError("--url", std::string(applied.message()));
  };
  app.add_option_function<std::string>(
         "-u,--url", apply_url, "redis://user:password@host:port/database, or rediss:// for TLS.")
      ->type_name("URL");
  app.add_option("-h,--host", server.host, "The server, or any node of a cluster.")
      ->capture_default_str();
  app.add_option("-p,--port", server.port, "Its port.")->capture_default_str();
  app.add_option("-s,--socket", server.socket, "Its Unix socket, in place of those.")
      ->type_name("FILE");
  app.add_option("--user", server.user, "The user to log in as.");
  app.add_option("-a,--pass", server.password,
                 "The password. REDISCLI_AUTH hides it from other users of the machine.");
  app.add_option("-n,--db", server.database, "The database's number.");
  app.add_flag_callback("--tls", [&server] { server.uses_tls = true; }, "Connect with TLS.");
  // Each of these implies --tls, so that leaving that out cannot send a password in the clear.
  const auto implies_tls = [&](CLI::Option* option) {
    return option->each([&server](const std::string&) { server.uses_tls = true; });
  };
  implies_tls(
      app.add_option("--cacert", server.tls.ca_file, "The CA to trust, in place of the system's."))
      ->check(CLI::ExistingFile);
  implies_tls(app.add_option("--cacertdir", server.tls.ca_folder, "A folder of such CAs."))
      ->check(CLI::ExistingDirectory);
  implies_tls(app.add_option("--cert", server.tls.certificate, "The client's certificate."))
      ->check(CLI::ExistingFile);
  implies_tls(app.add_option("--key", server.tls.key, "Its private key."))
      ->check(CLI::ExistingFile);
  implies_tls(
      app.add_option("--sni", server.tls_name, "The server's name, if it is not the host."));
  implies_tls(
      app.add_flag("--insecure", server.tls.insecure, "Do not check the server's certificate."));
}

int run(int argc, char** argv) {
  CLI::App app("Loads, queries and exports roarkv's tables, and shows them in a browser.",
               "roarkv");
  app.set_help_flag("--help", "Print this help.");  // -h is the host.
  app.set_version_flag("-v,--version", std::string(version()));
  app.require_subcommand(1);

  ServerOptions server;
  if (const char* password = std::getenv("REDISCLI_AUTH")) server.password = password;
  Task chosen;
  const auto add_task = [&](const char* name, Task (*define)(CLI::App&)) {
    CLI::App* command = app.add_subcommand(name);
    command->callback([&chosen, task = define(*command)] { chosen = task; });
    add_server_options(*command, server);
  };
  add_task("load", define_load);
  add_task("export", define_export);
  add_task("query", define_query);
  add_task("console", define_console);
  add_server_options(app, server);

  add_manual_option(app);
  refuse_flags_as_values(app, std::span(argv, argc));
  CLI11_PARSE(app, argc, argv);
  const Status status = chosen(server);
  if (!status.ok()) fmt::print(stderr, "roarkv: {}\n", printable(status.message(), "\n"));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace roarkv::client

int main(int argc, char** argv) try {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to sockets that may have been closed.
  return roarkv::client::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "roarkv: %s\n", error.what());
  return EXIT_FAILURE;
}
