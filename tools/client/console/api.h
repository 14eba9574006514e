#pragma once

#include "tools/client/console/http_server.h"
#include "tools/client/server_options.h"

namespace roarkv::client {

// Answers a request of the page, which the caller has authenticated. Its body is a JSON array of
// words. In both directions, numbers are strings, since JavaScript's would round them, and text is
// as to_lossless_utf8 spells it. A failure is a line of plain text.
//
//   /api/server       the options that make `roarkv query` reach the same server, but the password
//   /api/tables       the tables' names
//   /api/command      the reply to the words, if they are one of the page's read commands
//   /api/bitmaps      the survey of the bitmaps whose prefix is the first word
//
// The last two also come as CSV, with .csv after their path.
HttpResponse answer_api(const HttpRequest& request, const ServerOptions& server);

}  // namespace roarkv::client
