#include "tools/client/server_options.h"

#include <curl/curl.h>

#include "core/base/text.h"

namespace roarkv::client {

Status ServerOptions::apply_url(const std::string& url) {
  // The message does not repeat the URL, which may hold a password.
  constexpr Error kMalformed{
      "expected redis://[[user:]password@]host[:port][/database], or rediss://"};
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
    return kMalformed;
  const auto part = [&](CURLUPart which) -> std::optional<std::string> {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), which, &text, CURLU_URLDECODE) != CURLUE_OK) return std::nullopt;
    return std::unique_ptr<char, decltype(&curl_free)>(text, curl_free).get();
  };

  const std::optional<std::string> scheme = part(CURLUPART_SCHEME);
  if (scheme != "redis" && scheme != "rediss") return kMalformed;
  uses_tls |= scheme == "rediss";
  host = part(CURLUPART_HOST).value_or(host);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  if (const auto digits = part(CURLUPART_PORT)) port = parse_decimal<uint16_t>(*digits).value_or(0);
  if (const auto secret = part(CURLUPART_PASSWORD)) {
    user = part(CURLUPART_USER).value_or("");
    password = *secret;
  } else {
    password = part(CURLUPART_USER).value_or(password);  // As redis-cli reads it.
  }
  if (const std::string path = part(CURLUPART_PATH).value_or("/"); path.size() > 1) {
    const std::optional<uint32_t> number = parse_decimal<uint32_t>(path.substr(1));
    if (!number) return kMalformed;
    database = *number;
  }
  return {};
}

std::string ServerOptions::address() const {
  return socket.empty() ? fmt::format("{}:{}", host, port) : socket;
}

}  // namespace roarkv::client
