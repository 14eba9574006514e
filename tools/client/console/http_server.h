#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>

#include "core/base/result.h"

namespace roarkv::client {

// The views last while the request is being answered. A header that was not sent is empty.
struct HttpRequest {
  std::string_view method;
  std::string_view path;
  std::string_view host;
  std::string_view origin;
  std::string_view authorization;
  std::string_view body;
  std::function<bool()> is_awaited;  // False once the browser has hung up.
};

struct HttpResponse {
  unsigned status = 200;
  std::string_view content_type;
  std::string body;
};

struct HttpService {
  std::span<const std::pair<std::string_view, std::string_view>> headers;  // Of every response.
  std::function<Status(uint16_t port)> on_listening;
  std::function<HttpResponse(const HttpRequest&)> answer;  // Called on many threads at once.
};

// Serves 127.0.0.1 until the process ends, with a thread for each request, so that a slow one holds
// up no other. Port 0 takes any that is free.
Status serve_http(uint16_t port, const HttpService& service);

}  // namespace roarkv::client
