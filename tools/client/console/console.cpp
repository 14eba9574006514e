// Who may use the console, and which file or API a request is for.
#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "tools/client/connection.h"
#include "tools/client/console/api.h"
#include "tools/client/console/page_files.h"
#include "tools/client/printing.h"
#include "tools/client/tasks.h"

namespace roarkv::client {
namespace {

constexpr std::pair<std::string_view, std::string_view> kHeaders[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for "
     "'script'"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"}};

Result<std::string> make_token() {
  unsigned char secret[16];
  if (RAND_bytes(secret, sizeof secret) != 1) return Error{"the system gives no random numbers"};
  return fmt::format("{:02x}", fmt::join(secret, ""));
}

// Another site can point its own name at 127.0.0.1, but its requests then bear that name. The port
// is not checked, since a tunnel may change it.
bool is_from_own_page(const HttpRequest& request) {
  const std::string_view name = request.host.substr(0, request.host.rfind(':'));
  return (name == "127.0.0.1" || name == "localhost") &&
         (request.origin.empty() || request.origin == fmt::format("http://{}", request.host));
}

// The token comes in a header. A cookie would also go to every other port of this machine.
bool has_token(const HttpRequest& request, const std::string& token) {
  const std::string expected = "Bearer " + token;
  return request.authorization.size() == expected.size() &&
         CRYPTO_memcmp(request.authorization.data(), expected.data(), expected.size()) == 0;
}

std::string_view content_type_of(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

// The page's files hold no data, and need no token.
HttpResponse answer(const HttpRequest& request, const std::string& token,
                    const ServerOptions& server) {
  if (!is_from_own_page(request)) return {403, "text/plain", "only the console's own page may ask"};
  if (request.method == "POST") {
    if (!has_token(request, token)) return {401, "text/plain", "the token is missing or wrong"};
    return answer_api(request, server);
  }
  const std::string_view path = request.path == "/" ? "/index.html" : request.path;
  const std::span<const PageFile> files = page_files();
  const auto file = std::ranges::find(files, path, &PageFile::path);
  if (request.method != "GET" || file == files.end()) return {404, "text/plain", "no such file"};
  return {200, content_type_of(path), std::string(file->bytes)};
}

Status serve(uint16_t port, const ServerOptions& server) {
  TRY(Connection(server).ask({"HELLO", "3"}));  // A wrong address or password shows at once.
  const std::string token = TRY(make_token());
  return serve_http(
      port, {.headers = kHeaders,
             .on_listening =
                 [&](uint16_t chosen) {
                   return print(fmt::format("The console is at http://127.0.0.1:{}/#token={}\n",
                                            chosen, token));
                 },
             .answer = [&](const HttpRequest& request) { return answer(request, token, server); }});
}

}  // namespace

Task define_console(CLI::App& command) {
  command.description("Serves a web page of charts on this machine. It only reads.");
  const auto port = std::make_shared<uint16_t>(8379);
  command.add_option("--listen", *port, "The page's port on 127.0.0.1, or 0 for any that is free.")
      ->type_name("PORT")
      ->capture_default_str();
  return [port](const ServerOptions& server) { return serve(*port, server); };
}

}  // namespace roarkv::client
